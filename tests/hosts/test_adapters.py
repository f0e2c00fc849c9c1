"""The adapters inside real pydantic-ai and OpenAI Agents SDK runs, with scripted models."""

import asyncio
import json
from itertools import count
from types import SimpleNamespace

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from pydantic import BaseModel
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from guard.told import DONE, EARLY, Told, looping, pushy
from victor_edge.guard.advice import STOP, STOPPED_REPLY, WARNING
from victor_edge.hosts.openai_agents import edge_run_config
from victor_edge.hosts.pydantic_ai import EdgeCapability
from victor_edge.logs.messages import latest_turn

IDS = count()
READ = ("read_file", {"path": "a.py"})


def run_pydantic_ai(script, tools, edge, streamed, output_type=str, max_turns=30, **options):
    """Each item of the script is a reply, or a call's name and arguments."""
    seen = []

    def respond(messages, info):
        seen.append(list(messages))
        step = script.pop(0)
        return ModelResponse([TextPart(step) if isinstance(step, str) else ToolCallPart(*step, f"c{next(IDS)}")])

    async def stream(messages, info):
        (part,) = respond(messages, info).parts
        if isinstance(part, TextPart):
            yield part.content
        else:
            yield {0: DeltaToolCall(part.tool_name, json.dumps(part.args), tool_call_id=part.tool_call_id)}

    async def drain(context, events):
        async for _ in events:
            pass

    model = FunctionModel(respond, stream_function=stream)
    agent = pydantic_ai.Agent(
        model, tools=tools, output_type=output_type, capabilities=[EdgeCapability(edge, **options)]
    )
    result = asyncio.run(
        agent.run(
            "Fix the bug",
            usage_limits=pydantic_ai.UsageLimits(request_limit=max_turns),
            event_stream_handler=drain if streamed else None,
        )
    )
    return SimpleNamespace(output=result.output, history=result.all_messages(), seen=seen)


def run_agents_sdk(script, tools, edge, streamed, output_type=str, max_turns=30, **options):
    def item(step):
        number = next(IDS)
        return (
            assistant_message(step, item_id=f"m{number}")
            if isinstance(step, str)
            else function_call(*step, call_id=f"c{number}")
        )

    model = ScriptedModel([[item(step)] for step in script])
    agent = agents.Agent("helper", tools=[agents.function_tool(tool) for tool in tools], output_type=output_type)
    config = edge_run_config(model, edge, **options)
    config.tracing_disabled = True

    async def run():
        if not streamed:
            return await agents.Runner.run(agent, "Fix the bug", run_config=config, max_turns=max_turns)
        result = agents.Runner.run_streamed(agent, "Fix the bug", run_config=config, max_turns=max_turns)
        async for _ in result.stream_events():
            pass
        return result

    result = asyncio.run(run())
    return SimpleNamespace(
        output=result.final_output, history=result.to_input_list(), seen=[c.input for c in model.calls]
    )


@pytest.fixture(params=[run_pydantic_ai, run_agents_sdk])
def framework(request):
    return request.param


@pytest.fixture(params=["whole", "streamed"])
def run(request, framework, caplog):
    def start(script, edge, has_tools=True, **options):
        calls = []

        def read_file(path: str):
            """Read a file."""
            calls.append(path)
            return "Error: no such file"

        result = framework(script, [read_file] * has_tools, edge, request.param == "streamed", **options)
        result.calls, result.notices = calls, latest_turn(result.history).notices
        return result

    yield start
    assert not [record for record in caplog.get_records("call") if record.name == "victor_edge"]


@pytest.mark.parametrize("last", ["I cannot find a.py.", READ])
def test_a_loop_is_warned_of_twice_and_then_stopped_with_a_last_turn(run, last):
    result = run([READ] * 9 + [last], looping())
    assert [(place, text[:20]) for place, text in result.notices] == [
        (3, WARNING[:20]),
        (6, WARNING[:20]),
        (9, STOP[:20]),
    ]
    assert (result.output, len(result.calls)) == (STOPPED_REPLY if last == READ else last, 9)


def test_the_model_sees_a_warning_at_once(run):
    result = run([READ] * 3 + [DONE], looping())
    assert [len(latest_turn(messages).notices) for messages in result.seen] == [0, 0, 0, 1]


def test_polling_goes_on_until_the_hard_cap(run):
    result = run([READ] * 5 + ["It still runs."], Told(), max_repeats=5)
    assert (result.output, [place for place, _ in result.notices]) == ("It still runs.", [5])


def test_an_early_stop_is_sent_back(run):
    result = run([EARLY, READ, DONE], pushy())
    assert (result.output, result.calls, len(result.notices)) == (DONE, ["a.py"], 1)


def test_the_output_keeps_a_reply_that_was_wrongly_sent_back(run):
    assert run(["I'll send it tomorrow.", "That was all."], pushy()).output == "I'll send it tomorrow.\n\nThat was all."


def test_an_agent_without_tools_is_not_nudged(run):
    assert run([EARLY], pushy(), has_tools=False).output == EARLY


def test_a_structured_answer_is_left_alone(run, framework):
    class Report(BaseModel):
        fixed: bool

    answer = ("final_result", {"fixed": True}) if framework is run_pydantic_ai else '{"fixed": true}'
    assert run([READ, answer], pushy(), output_type=Report).output == Report(fixed=True)


def test_a_broken_provider_leaves_the_run_alone(framework):
    broken = Told(CONTINUATION_ACTION=json.loads)

    def read_file(path: str):
        return "ok"

    assert framework([READ, EARLY], [read_file], broken, streamed=False).output == EARLY


def test_a_nudge_in_the_last_turn_does_not_fail_the_run(run):
    assert run([READ, EARLY], pushy(), max_turns=2).output == EARLY
