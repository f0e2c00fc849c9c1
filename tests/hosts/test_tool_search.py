"""Each framework's own tool search, with queries that share no word with the tool that they need."""

import asyncio

import fastmcp
import pydantic_ai
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolSearchMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from pydantic_ai.capabilities import ToolSearch
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.hosts.fastmcp import EdgeSearchTransform
from victor_edge.hosts.langchain import EdgeToolRetriever
from victor_edge.hosts.pydantic_ai import EdgeSearchStrategy

DESCRIPTIONS = {
    "pay_invoice": "Pays a bill.",
    "play_music": "Plays a song.",
    "get_weather": "The forecast for a city.",
    "order_taxi": "Calls a cab.",
    "send_email": "Sends a message.",
}
RAIN = "will it rain"


@pytest.fixture(scope="module")
def edge():
    with EdgeModelProvider(EdgeSettings(threads=1)) as provider:
        yield provider


def tool(name):
    def work(key: int) -> str:
        return f"{name} ran"

    work.__name__, work.__doc__ = name, DESCRIPTIONS[name]
    return work


TOOLS = list(map(tool, DESCRIPTIONS))


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


@pytest.mark.parametrize("is_async", [False, True])
def test_langchain_loads_what_we_find(edge, is_async):
    calls = [("tool_search", {"query": RAIN}), ("get_weather", {"key": 1})]
    replies = [AIMessage("", tool_calls=[{"name": name, "args": args, "id": name}]) for name, args in calls]
    search = ToolSearchMiddleware(retriever=EdgeToolRetriever(edge, k=1), searchable_tools=list(DESCRIPTIONS))
    agent = create_agent(Scripted(messages=iter([*replies, "No."])), TOOLS, middleware=[search])
    given = {"messages": [RAIN]}
    messages = (asyncio.run(agent.ainvoke(given)) if is_async else agent.invoke(given))["messages"]
    assert (messages[2].artifact, messages[4].text) == (["get_weather"], "get_weather ran")


def test_pydantic_ai_loads_the_best_tool_of_each_query(edge):
    search = ToolCallPart("search_tools", {"queries": [RAIN, " ", "ride to the airport"]})
    script = [search, ToolCallPart("order_taxi", {"key": 1}), TextPart("Done.")]
    model = FunctionModel(lambda messages, info: ModelResponse([script.pop(0)]))
    capability = ToolSearch(strategy=EdgeSearchStrategy(edge), tools="all", max_results=2)
    result = asyncio.run(pydantic_ai.Agent(model, tools=TOOLS, capabilities=[capability]).run(RAIN))
    found, ran = (result.all_messages()[place].parts[0].content for place in (2, -2))
    assert [match["name"] for match in found["discovered_tools"]] == ["get_weather", "order_taxi"]
    assert ran == "order_taxi ran"


def search_over_mcp(edge, query):
    server = fastmcp.FastMCP(tools=TOOLS)
    server.add_transform(EdgeSearchTransform(edge, max_results=2, always_visible=["send_email"]))

    async def converse():
        async with fastmcp.Client(server) as client:
            assert [tool.name for tool in await client.list_tools()] == ["send_email", "search_tools", "call_tool"]
            best, _ = (await client.call_tool("search_tools", {"query": query})).structured_content["result"]
            return await client.call_tool("call_tool", {"name": best["name"], "arguments": {"key": 1}})

    return asyncio.run(converse()).content[0].text


def test_fastmcp_serves_what_we_find(edge):
    assert search_over_mcp(edge, RAIN) == "get_weather ran"


def test_a_search_without_a_retriever_goes_by_words_and_warns(open_edge):
    edge = open_edge(retriever="absent.gguf")
    assert search_over_mcp(edge, "forecast") == "get_weather ran"
    assert "absent.gguf" in edge.warnings[0]
