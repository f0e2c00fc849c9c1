"""The middleware inside a real `create_agent`. Every agent is run both ways, sync and async."""

import asyncio
import json
import runpy
import sys
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, ToolSearchMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool, ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from guard.told import DONE, EARLY, Told, looping, pushy
from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.budget import BudgetSettings, Outcome, read_outcomes, write_outcomes
from victor_edge.decision_log.records import log_examples, read_records
from victor_edge.decisions.catalog import name_of
from victor_edge.files import InputError
from victor_edge.guard.advice import STOPPED_REPLY
from victor_edge.hosts.dispatch import FIXED
from victor_edge.hosts.langchain import EdgeMiddleware, retry

RESET = "read ECONNRESET: connection reset by peer"
BUSY = "429 Too Many Requests: rate limit exceeded"
THREAD = {"configurable": {"thread_id": "one"}}
IDS = count()


class Scripted(BaseChatModel):
    script: list
    offered: list = []  # noqa: RUF012
    _llm_type = property(lambda self: "scripted")

    def bind_tools(self, tools, **options):
        self.offered.append([name_of(tool) or tool["type"] for tool in tools])
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        if isinstance(reply := self.script.pop(0), Exception):
            raise reply
        return ChatResult(generations=[ChatGeneration(message=AIMessage(reply) if isinstance(reply, str) else reply)])


def choosy(**given):
    """Keeps the tools whose last word is in the request. A cap of the user's makes it filter even a small catalog."""

    def named(context):
        asked = [
            name for name in map(name_of, context["available_tools"]) if name.split("_")[1] in context["user_message"]
        ]
        return {"tools": [*asked, *context.get("recent_tools", [])]}

    return Told(decisions={"tool_selection": {"max_tools": 2}}, TOOL_SELECTION=named, **given)


def call(*names, **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"c{next(IDS)}"} for name in names])


def malformed(name, text):
    return AIMessage("", invalid_tool_calls=[{"name": name, "args": text, "id": f"c{next(IDS)}", "error": None}])


def recording(name, *faults, result="ok", **options):
    """A tool that raises the faults in turn and then works, and the calls that reached it."""
    calls, left = [], list(faults)

    def work(path: str = "", line_count: int = 0, dry_run: bool = False):
        calls.append((path, line_count, dry_run))
        if left:
            raise left.pop(0)
        return result

    return StructuredTool.from_function(
        work, name=name, description=name.replace("_", " ") + " with care" * 50, **options
    ), calls


def catalog(*names):
    return [recording(name)[0] for name in names or ("read_file", "send_email", "get_weather", "run_tests")]


def added(result):
    return [kind for m in result["messages"] if (kind := m.response_metadata.get("victor_edge", {}).get("added"))]


@pytest.fixture(scope="module")
def edge():
    with EdgeModelProvider(EdgeSettings(timeout_ms=60_000, threads=1)) as provider:
        yield provider


@pytest.fixture(params=["sync", "async"])
def start(request, edge, caplog):
    def build(script, tools, edge=edge, agent=None, after=(), **options):
        model, middleware = Scripted(script=script), EdgeMiddleware(edge, **{"retry_delay": 0} | options)
        graph = create_agent(model, tools, middleware=[middleware, *after], **agent or {})

        def run(said="Fix the bug in the parser", history=()):
            given = said if isinstance(said, Command) else {"messages": [*history, HumanMessage(said)]}
            return graph.invoke(given, THREAD) if request.param == "sync" else asyncio.run(graph.ainvoke(given, THREAD))

        return SimpleNamespace(run=run, model=model, middleware=middleware)

    yield build
    assert not [record for record in caplog.get_records("call") if "was skipped" in record.getMessage()]


@pytest.mark.parametrize("history", ["saved", "passed", "plain", "summarized"])
def test_tools_are_chosen_once_and_held_in_order(start, history):
    options = {"checkpointer": InMemorySaver()} if history == "saved" else {}
    agent = start([call("read_file"), DONE, DONE], [*catalog(), {"type": "web_search"}], choosy(), options)
    first = agent.run("Run the tests in this file")["messages"]
    plain = [message.model_copy(update={"response_metadata": {}}) for message in first]
    agent.run("Now the weather", {"saved": [], "passed": first, "plain": plain, "summarized": first[-1:]}[history])
    assert agent.model.offered == [["read_file", "run_tests", "web_search", *FIXED]] * 3


def test_a_hidden_tool_is_found_mended_approved_and_counted_like_any_other(start):
    sender, calls = recording("send_email")
    through = AIMessage(
        "", tool_calls=[{"name": "call_tool", "args": {"name": "send_email", "arguments": {"Path": "x"}}, "id": "t"}]
    )
    script = [call("find_tools", query="send_email"), call("call_tool", query="?"), through, DONE]
    after, saved = [HumanInTheLoopMiddleware({"send_email": True})], {"checkpointer": InMemorySaver()}
    agent = start(script, [*catalog("read_file", "run_tests"), sender], choosy(), saved, after, max_tool_calls=1)
    (asked,) = agent.run("Read the file")["__interrupt__"][0].value["action_requests"]
    assert (asked["name"], asked["args"], calls) == ("send_email", {"path": "x"}, [])
    result = agent.run(Command(resume={"decisions": [{"type": "approve"}]}))
    found, refused, sent = (message.text for message in result["messages"] if message.type == "tool")
    assert '"name":"send_email"' in found and refused.startswith("Not run") and sent == "ok"
    assert (result["edge_run"]["calls"], result["messages"][-1].text) == (1, DONE)


def test_named_and_cached_tools_are_kept(start):
    tools = [*catalog(), recording("last_one", extras={"cache_control": {"type": "ephemeral"}})[0]]
    agent = start([DONE], tools, choosy(), {"system_prompt": "End with `run_tests`."})
    agent.run("Read the file")
    assert agent.model.offered == [["read_file", "run_tests", "last_one", *FIXED]]


def test_a_few_tools_are_not_filtered(start):
    agent = start([DONE], catalog(*(f"tool_{n}" for n in range(20))))
    agent.run("Use tool_3")
    assert len(agent.model.offered[0]) == 20


def test_langchains_own_tool_search_is_left_alone(start):
    agent = start([DONE], catalog(), choosy(), after=[ToolSearchMiddleware(searchable_tools=["get_weather"])])
    agent.run("Read the file")
    assert set(agent.model.offered[0]) == {"read_file", "send_email", "run_tests", "tool_search"}


def test_later_middleware_that_needs_a_hidden_tool_gets_them_all(start):
    class Defers(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            if "get_weather" not in map(name_of, request.tools):
                raise ValueError("searchable_tools references tool(s) not bound to the model: get_weather")
            return handler(request)

        async def awrap_model_call(self, request, handler):
            return await self.wrap_model_call(request, handler)

    agent = start([call("read_file"), DONE], catalog(), choosy(), after=[Defers()])
    agent.run("Read the file")
    assert list(map(len, agent.model.offered)) == [4, 4]


@pytest.mark.parametrize("obeys", [True, False])
def test_a_loop_is_warned_of_twice_and_then_stopped_with_a_last_turn(start, obeys):
    failing, calls = recording("read_file", *[ToolException("No such file: a.py")] * 20, handle_tool_error=True)
    last = "I cannot find a.py." if obeys else call("read_file", path="a.py")
    result = start([*(call("read_file", path="a.py") for _ in range(9)), last], [failing], looping()).run()
    assert added(result) == ["loop"] * 3 + ["stop"] * (not obeys)
    assert result["messages"][-1].text == (last if obeys else STOPPED_REPLY)
    assert (result["edge_run"]["stopped"], result["edge_run"]["loop_warnings"], len(calls)) == ("loop", 2, 9)


def test_a_stopped_agent_works_again_when_the_user_says_continue(start):
    poll, calls = recording("job_status", result="still running")
    script = [*(call("job_status") for _ in range(3)), "It still runs.", call("job_status"), DONE]
    agent = start(script, [poll], Told(), {"checkpointer": InMemorySaver()}, max_repeats=3)
    assert [agent.run(said)["edge_run"]["stopped"] for said in ("Watch the job", "continue")] == ["loop", None]
    assert len(calls) == 4


def test_reading_many_files_is_no_loop(start):
    @tool
    def read_file(path: str):
        """Read a file."""
        return f"def {path[:-3]}(): return {len(path)}"

    script = [call("read_file", path=f"{name}.py") for name in ("lexer", "parse", "emit_code", "main")]
    assert added(start([*script, DONE], [read_file]).run()) == []


def test_new_arguments_are_never_stopped_whatever_the_model_says(start):
    script = [*(call("edit_file", path=f"{n:02}ab34cd") for n in range(12)), DONE]
    result = start(script, catalog("edit_file"), looping()).run()
    assert added(result) == ["loop", "loop"]
    assert result["messages"][-1].text == DONE


def test_polling_goes_on_until_the_hard_cap(start):
    poll, calls = recording("job_status", result="still running")
    result = start([call("job_status") for _ in range(9)], [poll], Told(), max_repeats=7).run()
    assert (added(result), len(calls)) == (["loop", "stop"], 7)


def test_an_early_stop_is_nudged_and_a_finished_one_is_not(start):
    result = start([EARLY, call("edit_file"), DONE], catalog("edit_file")).run()
    assert (added(result), result["messages"][-1].text) == (["nudge"], DONE)


@pytest.mark.parametrize(
    ("script", "unsure", "nudges"),
    [
        (lambda: ["Shall I delete the branch?"], False, 0),
        (lambda: [EARLY], True, 0),
        (lambda: [EARLY, EARLY], False, 1),
        (lambda: [EARLY, call("edit_file"), EARLY, call("edit_file"), EARLY], False, 2),
    ],
)
def test_nudges_have_limits_that_start_again_when_the_user_speaks(start, script, unsure, nudges):
    agent = start(script() + script(), catalog("edit_file"), pushy(unsure), {"checkpointer": InMemorySaver()})
    assert [agent.run()["edge_run"]["nudges"] for _ in range(2)] == [nudges, nudges]
    assert agent.model.script == []


def test_an_agent_without_tools_is_not_nudged(start):
    assert added(start([EARLY], [], pushy()).run()) == []


@pytest.mark.parametrize("as_blocks", [False, True])
def test_the_last_message_keeps_a_reply_that_was_wrongly_sent_back(start, as_blocks):
    answer = AIMessage([{"type": "text", "text": "That was all."}] if as_blocks else "That was all.")
    result = start(["Dear Sam, I'll send it tomorrow.", answer], catalog(), pushy()).run("Draft a reply")
    assert result["messages"][-1].text == "Dear Sam, I'll send it tomorrow.\n\nThat was all."


@pytest.mark.parametrize(
    ("marks", "options"),
    [
        ({}, {"retry_tools": ["read_file"]}),
        ({"idempotent": True}, {}),
        ({"readOnlyHint": True}, {}),
        ({"mcp": {"tool": {"annotations": {"idempotent_hint": True}}}}, {}),
    ],
)
def test_a_safe_tool_is_retried(start, marks, options):
    flaky, calls = recording("read_file", OSError(RESET), ToolException(BUSY), metadata=marks, handle_tool_error=True)
    result = start([call("read_file"), DONE], [flaky], **options).run()
    assert (len(calls), result["messages"][2].text, result["edge_run"]["calls"]) == (3, "ok", 1)


@pytest.mark.parametrize(
    ("marks", "error", "attempts"),
    [
        ({}, RESET, 1),
        ({"idempotentHint": False}, BUSY, 1),
        ({"idempotent": True}, "Permission denied: '/etc/app.conf'", 1),
        ({"idempotent": True}, f"{BUSY}. Please try again in 6m0s.", 1),
        ({"idempotent": True}, RESET, 3),
    ],
)
def test_other_failures_reach_the_host_as_they_are(start, marks, error, attempts):
    failing, calls = recording("pay_invoice", *[OSError(error)] * 5, metadata=marks)
    with pytest.raises(OSError, match=error):
        start([call("pay_invoice")], [failing]).run()
    assert len(calls) == attempts


@pytest.mark.parametrize(
    ("text", "headers", "seconds"),
    [("", {"Retry-After": "7"}, 7), ("Retry after 20 seconds", {}, 20), ("try again in 1m2.5s", {}, 62.5)],
)
def test_a_retry_waits_as_long_as_it_was_asked(text, headers, seconds):
    error = OSError(BUSY)
    error.response = SimpleNamespace(text=text, headers=headers)
    transient = SimpleNamespace(verdict=lambda *asked, stock: "transient")
    for allowed, expected in [(100, seconds), (seconds - 1, None)]:
        assert retry.RetryPolicy(transient, EdgeMiddleware(Told(), max_wait=allowed).options).pause(error) == expected


def test_a_model_call_is_retried_unless_the_provider_runs_tools(start):
    assert start([OSError(BUSY), DONE], catalog()).run()["messages"][-1].text == DONE
    with pytest.raises(OSError, match="429"):
        start([OSError(BUSY), DONE], [{"type": "code_interpreter"}]).run()


def test_an_interrupt_is_not_retried_and_the_budget_outlasts_it(start):
    @tool
    def confirm():
        """Ask the user."""
        return interrupt(RESET)

    script = [call("read_file"), call("confirm"), call("read_file")]
    tools, saved = [confirm, *catalog("read_file")], {"checkpointer": InMemorySaver()}
    agent = start(script, tools, agent=saved, retry_tools=["confirm"], max_tool_calls=2)
    assert "__interrupt__" in agent.run()
    assert agent.run(Command(resume="yes"))["edge_run"]["stopped"] == "budget"


@pytest.mark.parametrize(
    "slip",
    [
        lambda: call("functions.Read-File", Path="7", lineCount="3", dry_run=True),
        lambda: malformed("read_file", "```json\n{'path': '7', 'line_count': 3, 'dry_run': true,}\n```"),
    ],
)
def test_a_slip_of_form_is_mended_before_approval(start, slip):
    reader, calls = recording("read_file")
    approval = HumanInTheLoopMiddleware({"read_file": True})
    agent = start([slip(), DONE], [reader], agent={"checkpointer": InMemorySaver()}, after=[approval])
    (asked,) = agent.run()["__interrupt__"][0].value["action_requests"]
    assert (asked["args"], calls) == ({"path": "7", "line_count": 3, "dry_run": True}, [])
    agent.run(Command(resume={"decisions": [{"type": "approve"}]}))
    assert calls == [("7", 3, True)]


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        (lambda: call("delete_files"), "did you mean 'delete_file'?"),
        (lambda: call("delete_file", dry_rnu=True), "did you mean 'dry_run'?"),
        (lambda: call("delete_file", line_count="many"), "must be of type integer"),
        (lambda: malformed("delete_file", '{"path": "/srv/da'), "not valid JSON"),
    ],
)
def test_what_would_take_a_guess_goes_back_to_the_model(start, fault, told):
    deleter, calls = recording("delete_file")
    result = start([fault(), DONE], [deleter]).run()
    assert told in result["messages"][-2].text
    assert calls == []


def test_a_call_that_the_tool_accepts_still_runs(start):
    reader, calls = recording("read_file")
    start([call("read_file", dry_run="yes"), DONE], [reader]).run()
    assert calls == [("", 0, True)]


def test_a_plain_json_schema_is_checked(start):
    schema = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
    reader, calls = recording("read_file", args_schema=schema)
    result = start([call("read_file"), DONE], [reader]).run()
    assert (result["messages"][2].text, calls) == ("Not run: missing required argument 'path'", [])


@pytest.mark.parametrize(
    ("calibrated", "options", "made"),
    [(True, {}, 3), (True, {"max_tool_calls": 5}, 5), (True, {"max_tool_calls": 1}, 1), (False, {}, 7)],
)
def test_calls_stop_at_the_budget(start, tmp_path, calibrated, options, made):
    write_outcomes(runs := tmp_path / "runs.jsonl", [Outcome(3, True)] * 100)
    budget = BudgetSettings(tool_call_budget=7, tool_budget_calibration_enabled=calibrated, outcomes=runs)
    reader, calls = recording("read_file")
    script = [call("read_file", "read_file", path=str(n)) for n in range(9)]
    agent = start(script, [reader], Told(), budget=budget, **options)
    result = agent.run()
    assert len(calls) == made
    assert result["messages"][-1].text == f"Stopped: the budget of {made} tool calls is spent."
    asked = [c["id"] for m in result["messages"] for c in getattr(m, "tool_calls", [])]
    assert asked == [m.tool_call_id for m in result["messages"] if m.type == "tool"]
    agent.middleware.record_outcome(result, success=False)
    assert list(read_outcomes(runs))[-1] == Outcome(made, False, hit_limit=True)


def test_a_run_that_just_fits_the_budget_gives_its_structured_answer(start):
    class Report(BaseModel):
        fixed: bool

    script = [malformed("Report", "{'fixed': True}"), call("report"), call("Report", fixed=True)]
    result = start(script, catalog("report"), agent={"response_format": ToolStrategy(Report)}, max_tool_calls=1).run()
    asked = [c["name"] for m in result["messages"] for c in getattr(m, "tool_calls", [])]
    assert asked == ["report", "Report"]
    assert result["structured_response"] == Report(fixed=True)
    assert (result["edge_run"]["calls"], result["edge_run"]["stopped"]) == (1, None)


def test_one_instance_streams_many_conversations_at_once(edge):
    middleware = EdgeMiddleware(edge, max_tool_calls=3)

    async def converse(calls):
        model = Scripted(script=[*(call("read_file", path=f"part_{n}.py") for n in range(calls)), DONE])
        agent = create_agent(model, catalog(), middleware=[middleware])
        events = [event async for event in agent.astream({"messages": ["Fix it"]}, stream_mode=["values", "messages"])]
        said = {data[0].text for mode, data in events if mode == "messages" and data[0].type == "ai"}
        return events[-1][1]["edge_run"]["calls"], said - {""}

    async def all_at_once():
        return await asyncio.gather(*map(converse, [0, 2, 5]))

    stopped = "Stopped: the budget of 3 tool calls is spent."
    assert asyncio.run(all_at_once()) == [(0, {DONE}), (2, {DONE}), (3, {stopped})]


def test_shadow_mode_logs_and_changes_nothing(start, tmp_path):
    shadowed = choosy(log=tmp_path / "log.jsonl")
    failing, calls = recording("run_tests", *[ToolException(RESET)] * 9, handle_tool_error=True)
    script = [call("run_tests"), call("run_tests"), call("run_tests"), EARLY]
    agent = start(script, [failing, *catalog("read_file")], shadowed, shadow=True, retry_tools=["run_tests"])
    assert (added(agent.run("Read the file")), len(calls)) == ([], 3)
    assert agent.model.offered == [["run_tests", "read_file"]] * 4
    shadowed.flush()
    records = [record for _, record in read_records(shadowed.settings.log) if record["kind"] == "decision"]
    hosts = {r["decision_type"]: r["host"] for r in records if "host" in r}
    assert hosts == {"ERROR_CLASSIFICATION": "permanent", "LOOP_DETECTION": False, "CONTINUATION_ACTION": "finish"}
    assert len({record["group"] for record in records}) == 1
    assert [e.output for e in log_examples(shadowed.settings.log) if e.output] == [{"tools": ["run_tests"]}]


def test_the_agent_works_without_a_model_or_with_a_broken_provider(tmp_path):
    broken = Told(**dict.fromkeys(["TOOL_SELECTION", "TOOL_CALL_VALIDATION", "CONTINUATION_ACTION"], json.loads))
    for provider in (EdgeModelProvider(EdgeSettings(model=tmp_path / "missing.gguf")), broken):
        model = Scripted(script=[call("read_file"), DONE])
        result = create_agent(model, catalog(), middleware=[EdgeMiddleware(provider)]).invoke({"messages": ["Hi"]})
        assert [message.text for message in result["messages"]] == ["Hi", "", "ok", DONE]
        assert len(model.offered[0]) == 4


@pytest.mark.parametrize(("options", "told"), [({"max_nudge": 1}, "max_nudges"), ({"shadow": True}, "`log`")])
def test_a_wrong_option_is_named(options, told):
    with pytest.raises(InputError, match=told):
        EdgeMiddleware(Told(), **options)


def test_the_example(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["example"])
    runpy.run_path(Path(__file__).parents[2] / "examples" / "langchain_agent.py", run_name="__main__")
    assert "tool: It is 14 C and raining in Oslo." in capsys.readouterr().out


def test_a_brief_answer_is_not_nudged(start):
    agent = start(["It is 12 degrees and raining in Oslo."], catalog(), filter_tools=False)
    assert added(agent.run("Weather in Oslo?")) == []
