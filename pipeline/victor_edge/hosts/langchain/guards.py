"""A run's counters and budget, and the guard's advice as updates of the graph's state."""

from typing import Any, TypedDict

from langchain_core.messages import AIMessage, ToolCall, ToolMessage

from victor_edge.guard import Advice, join_replies
from victor_edge.hosts.langchain.messages import Messages, last_reply, note_of, noted, notice, refusal, work_calls
from victor_edge.logs.injected import NOTICE

Update = dict[str, Any]

BAD_JSON = Advice(
    "nudge",
    "The call could not be read.",
    message=f"{NOTICE} Your tool call's arguments were not valid JSON, so it was not run. Make the call again.",
)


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


def follow(advice: Advice, run: GuardedRun) -> Update:
    """Adds the advice's message, and counts it."""
    if advice.message is None:
        return {}
    if advice.action == "nudge":
        return {"edge_run": run | {"nudges": run["nudges"] + 1}, "messages": [notice("nudge", advice.message)]}
    counted = {"stopped": "loop"} if advice.action == "stop" else {"loop_warnings": run["loop_warnings"] + 1}
    return {"edge_run": run | counted, "messages": [notice("loop", advice.message)]}


def with_reply_before_notice(answer: AIMessage, messages: Messages) -> AIMessage:
    """An app shows the last message, so a mere answer to a notice also gets the reply that was sent back."""
    if answer.tool_calls or answer.invalid_tool_calls or len(messages) < 2:
        return answer
    if "added" not in note_of(messages[-1]) or not isinstance(messages[-2], AIMessage):
        return answer
    whole = join_replies(messages[-2].text, answer.text)
    if whole == answer.text:
        return answer
    if isinstance(answer.content, str):
        return answer.model_copy(update={"content": whole})
    thinking = [block for block in answer.content if isinstance(block, dict) and block.get("type") != "text"]
    return answer.model_copy(update={"content": [*thinking, {"type": "text", "text": whole}]})
