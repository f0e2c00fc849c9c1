"""Keeping a run on course: the budget, the loop guard and the nudge."""

from typing import Any, TypedDict

from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from victor_edge.decisions.first_rendering import Gist
from victor_edge.decisions.history import WINDOW
from victor_edge.decisions.reply import is_brief_statement
from victor_edge.hosts.langchain.advisor import Advisor
from victor_edge.hosts.langchain.messages import (
    Messages,
    last_reply,
    note_of,
    noted,
    refusal,
    reminder,
    steps,
    this_turn,
    user_message,
    work_calls,
)
from victor_edge.hosts.langchain.options import Options

Update = dict[str, Any]

_SHORTEST_LOOP = 3
_WARNINGS = 2
_LOOP_WARNING = "Your last steps repeat without progress. Try another approach, or tell the user what blocks you."
_NUDGES = {
    "prompt_tool_call": "You stopped with work left. Go on with it, or say what you need from the user.",
    "request_summary": "Tell the user the result.",
}
_BAD_JSON = "Your tool call's arguments were not valid JSON, so it was not run. Make the call again."


class GuardedRun(TypedDict):
    """The counters of one invocation. They are in the graph's state, which outlasts an interrupt or a summary."""

    calls: int
    nudges: int
    loop_warnings: int
    stopped: str | None
    """`budget` or `loop`, if we ended the run."""
    counted: str | None
    """The id of the last reply whose calls are in `calls`."""


def new_run(messages: Messages) -> GuardedRun:
    return GuardedRun(calls=0, nudges=0, loop_warnings=0, stopped=None, counted=last_reply(messages).id)


def count_calls(run: GuardedRun, messages: Messages) -> GuardedRun:
    reply = last_reply(messages)
    if reply.id == run["counted"]:
        return run
    return {**run, "calls": run["calls"] + len(work_calls([reply])), "counted": reply.id}


def refuse_over_budget(run: GuardedRun, messages: Messages, call: ToolCall, limit: int) -> ToolMessage | None:
    """Parallel calls share no counter, so each finds its own place in the reply."""
    affordable = work_calls([last_reply(messages)])[: max(0, limit - run["calls"])]
    if any(call["id"] == other["id"] for other in affordable):
        return None
    return refusal(call, f"the budget of {limit} tool calls is spent.")


def stop(run: GuardedRun, reason: str, text: str) -> Update:
    message = noted(AIMessage(text), added="stop")
    return {"edge_run": run | {"stopped": reason}, "messages": [message], "jump_to": "end"}


def guard_loop(advisor: Advisor, options: Options, run: GuardedRun, messages: Messages) -> Update:
    """Warns first. The model's word alone never ends a run: the last step must also have been made before."""
    turn = this_turn(messages)
    if not (taken := steps(turn)):
        return {}
    halt = stop(run, "loop", f"Stopped: calls to {taken[-1]['tool']} keep repeating without progress.")
    if not options.shadow and len(taken) >= options.max_repeats and _repeats(taken) >= options.max_repeats:
        return halt
    warned = max((n for n, message in enumerate(turn) if note_of(message).get("added") == "loop"), default=0)
    recent = steps(turn[warned:])[-WINDOW:]
    if len(recent) < _SHORTEST_LOOP or not advisor.verdict("LOOP_DETECTION", {"steps": recent}, stock=False):
        return {}
    if run["loop_warnings"] < _WARNINGS:
        counted = run | {"loop_warnings": run["loop_warnings"] + 1}
        return {"edge_run": counted, "messages": [reminder("loop", _LOOP_WARNING)]}
    return halt if _repeats(recent) > 1 else {}


def nudge(advisor: Advisor, options: Options, run: GuardedRun, messages: Messages) -> Update:
    reply = messages[-1]
    if not isinstance(reply, AIMessage) or reply.tool_calls or run["nudges"] >= options.max_nudges:
        return {}
    if reply.invalid_tool_calls:
        if options.shadow or not options.repair_calls:
            return {}
        text: str | None = _BAD_JSON
    elif reply.text.rstrip().endswith("?") or any(note_of(m).get("added") == "nudge" for m in messages[-2:]):
        return {}  # A question is the user's to answer, and an agent that stops again when nudged means it.
    elif reply.text and is_brief_statement(reply.text):
        return {}
    else:
        context = {"response": reply.text, "user_message": user_message(messages)}
        text = _NUDGES.get(advisor.verdict("CONTINUATION_ACTION", context, stock="finish"))
    if not text:
        return {}
    return {"edge_run": run | {"nudges": run["nudges"] + 1}, "messages": [reminder("nudge", text)], "jump_to": "model"}


def _repeats(taken: list[dict[str, Any]]) -> int:
    """How often the last call was made with this result, clocks and ids in the result aside."""
    last = taken[-1]
    same_call = (s for s in taken if (s["tool"], s["arguments"]) == (last["tool"], last["arguments"]))
    results = [Gist.of(str(step["result"])) for step in same_call]
    return sum(map(results[-1].same, results))
