"""Each framework against a server that, as current Claude models do, refuses a conversation whose start has changed."""

import asyncio
import json

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import convert_to_messages, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from openai import AsyncOpenAI, OpenAI
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from guard.told import DONE
from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.hosts.langchain import EdgeMiddleware
from victor_edge.hosts.openai_agents import edge_run_config, edge_tools
from victor_edge.hosts.pydantic_ai import EdgeCapability

REQUESTS = ["What is the weather in Oslo?", "Now get rid of the bill numbered 7"]
THINGS = ["invoice", "user", "ticket", "server", "album", "meeting", "contact", "branch", "coupon", "shipment"]
NAMES = ["get_weather", *(f"{verb}_{thing}" for verb in ("list", "create", "update", "delete") for thing in THINGS)]
SCRIPT = [
    ("get_weather", {"key": 1}),
    "It is 14 C and raining in Oslo.",
    ("find_tools", {"query": "delete an invoice"}),
    ("call_tool", {"name": "delete_invoice", "arguments": {"key": "seven"}}),
    ("call_tool", {"name": "delete_invoice", "arguments": {"key": 7}}),
    DONE,
]


class Server:
    def __init__(self):
        self.script, self.requests = list(SCRIPT), []

    def __call__(self, request):
        body = json.loads(request.body)
        last = self.requests[-1] if self.requests else body
        known = {tool["function"]["name"] for tool in body["tools"]}
        called = {call["function"]["name"] for message in body["messages"] for call in message.get("tool_calls") or ()}
        if (
            body["tools"] != last["tools"]
            or body["messages"][: len(last["messages"])] != last["messages"]
            or called - known
        ):
            return 400, {}, b'{"error": {"message": "the tools or earlier messages have changed"}}'
        self.requests.append(body)
        step = self.script.pop(0)
        message = {"role": "assistant", "content": step if isinstance(step, str) else None}
        if not isinstance(step, str):
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            message["tool_calls"] = [
                {"index": 0, "id": f"c{len(self.requests)}", "type": "function", "function": function}
            ]
        choice = {"index": 0, "finish_reason": "stop", "delta" if body.get("stream") else "message": message}
        answer = json.dumps({"id": "r", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]})
        if body.get("stream"):
            return 200, {"Content-Type": "text/event-stream"}, f"data: {answer}\n\ndata: [DONE]\n\n".encode()
        return 200, {"Content-Type": "application/json"}, answer.encode()


class OverHttp(BaseChatModel):
    """LangChain's own OpenAI package is not among our dependencies."""

    url: str
    _llm_type = property(lambda self: "http")

    def bind_tools(self, tools, **options):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=None):
        with OpenAI(base_url=self.url, api_key="none") as client:
            answer = client.chat.completions.create(
                model="m", messages=convert_to_openai_messages(messages), tools=tools
            )
        (message,) = convert_to_messages(
            [
                answer.choices[0].message.model_dump(exclude_none=True)
                | {"content": answer.choices[0].message.content or ""}
            ]
        )
        return ChatResult(generations=[ChatGeneration(message=message)])


async def with_langchain(url, tools, edge, streamed):
    agent, messages = create_agent(OverHttp(url=url), tools, middleware=[EdgeMiddleware(edge)]), []
    for request in REQUESTS:
        given = {"messages": [*messages, request]}
        states = (
            [state async for state in agent.astream(given, stream_mode="values")] if streamed else [agent.invoke(given)]
        )
        messages = states[-1]["messages"]
    return messages[-1].text


async def with_pydantic_ai(url, tools, edge, streamed):
    async def drain(context, events):
        async for _ in events:
            pass

    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="none"))
    agent, history = pydantic_ai.Agent(model, tools=tools, capabilities=[EdgeCapability(edge)]), None
    for request in REQUESTS:
        result = await agent.run(request, message_history=history, event_stream_handler=drain if streamed else None)
        history = pydantic_ai.ModelMessagesTypeAdapter.validate_json(result.all_messages_json())
    return result.output


async def with_agents_sdk(url, tools, edge, streamed):
    model = agents.OpenAIChatCompletionsModel("m", AsyncOpenAI(base_url=url, api_key="none"))
    agent, items = agents.Agent("helper", tools=[*map(agents.function_tool, tools), *edge_tools(edge)]), []
    for request in REQUESTS:
        config, given = edge_run_config(model, edge), [*items, {"role": "user", "content": request}]
        config.tracing_disabled = True
        if streamed:
            result = agents.Runner.run_streamed(agent, given, run_config=config)
            async for _ in result.stream_events():
                pass
        else:
            result = await agents.Runner.run(agent, given, run_config=config)
        items = result.to_input_list()
    return result.final_output


@pytest.fixture(scope="module")
def edge():
    with EdgeModelProvider(EdgeSettings(timeout_ms=60_000, threads=1)) as provider:
        yield provider


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("converse", [with_langchain, with_pydantic_ai, with_agents_sdk])
def test_a_conversation_that_needs_a_hidden_tool_finishes(converse, streamed, edge, loopback, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    calls, server = [], Server()

    def tool(name):
        def work(key: int) -> str:
            calls.append((name, key))
            return "ok"

        work.__name__, work.__doc__ = name, name.replace("_", " ") + ". It takes a key, and returns a status." * 12
        return work

    assert asyncio.run(converse(loopback(server), [tool(name) for name in NAMES], edge, streamed)) == DONE
    assert calls == [("get_weather", 1), ("delete_invoice", 7)]
    sent = [tool["function"]["name"] for tool in server.requests[0]["tools"]]
    assert sent[-2:] == ["find_tools", "call_tool"] and "delete_invoice" not in sent
    assert '"name":"delete_invoice"' in server.requests[3]["messages"][-1]["content"]
