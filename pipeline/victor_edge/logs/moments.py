"""The moments of a transcript at which an agent's host has a decision to make."""

from collections.abc import Iterator
from typing import NamedTuple

from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.base import Context, Moment
from victor_edge.decisions.error import ERROR, ErrorContext
from victor_edge.decisions.reply import REPLY, ReplyContext
from victor_edge.decisions.request import REQUEST, RequestContext
from victor_edge.decisions.steps import STEPS
from victor_edge.decisions.tool_selection import ToolRequest
from victor_edge.logs.transcript import Transcript
from victor_edge.logs.turn import Turn, joined
from victor_edge.logs.weak_labels import WeakLabel, passing_errors, tools_used, verdict
from victor_edge.logs.windows import steps_json, windows

_TOOL_REQUEST = BUILT_IN["TOOL_SELECTION"].moment
_ABOUT = {
    moment.name: [str(decision.name) for decision in BUILT_IN.about(moment)]
    for moment in (REQUEST, _TOOL_REQUEST, REPLY, STEPS, ERROR)
}
_ABOUT_A_STATEMENT = [name for name in _ABOUT[REPLY.name] if name != "QUESTION_CLASSIFICATION"]
_NEEDS_TOOLS = {"TOOL_NECESSITY": WeakLabel({"requires_tools": True}, "tools_used")}
_UNFINISHED = {"COMPLETION_DETECTION": WeakLabel({"is_complete": False}, "user_contradicted")}
_CLOSING_MARKS = " \n*_`)\"'"


class LoggedMoment(NamedTuple):
    decisions: list[str]
    context: bytes
    """As JSON."""
    labels: dict[str, WeakLabel]
    """For some of the decisions."""
    window: list[bytes] | None = None
    """If the context holds steps, the JSON of each."""


def moments_in(transcript: Transcript) -> Iterator[LoggedMoment]:
    # A fork's own request may deny a reply that it inherited. The collection drops what it has already.
    turns = transcript.inherited + transcript.turns
    each_window = (window for whole in joined(turns) for window in windows(whole.steps))
    for turn in turns:
        if turn.request:
            yield from _moments_of_request(turn, transcript)
        yield from _moments_of_steps(turn, each_window)
        yield from (_moment(ERROR, ErrorContext(error_message=error), {}) for error in turn.errors if error)


def _moments_of_request(turn: Turn, transcript: Transcript) -> Iterator[LoggedMoment]:
    used = tools_used(turn)
    request = RequestContext(user_message=turn.request, previous_reply=turn.previous_reply)
    yield _moment(REQUEST, request, _NEEDS_TOOLS if used else {})
    if used:
        choice = ToolRequest(user_message=turn.request, available_tools=transcript.offered)
        yield _moment(_TOOL_REQUEST, choice, {"TOOL_SELECTION": WeakLabel({"tools": used}, "tools_used")})


def _moments_of_steps(turn: Turn, each_window: Iterator[list[bytes]]) -> Iterator[LoggedMoment]:
    """Draws one window for each step."""
    passed = passing_errors(turn)
    denied = verdict(turn, turn.following) is False
    for index, step in enumerate(turn.steps):
        is_last, window = index == len(turn.steps) - 1, next(each_window)
        if step.text:
            reply = ReplyContext(response=step.text, user_message=turn.request or None)
            decisions = _ABOUT[REPLY.name] if _ends_on_question(step.text) else _ABOUT_A_STATEMENT
            yield LoggedMoment(decisions, _json(reply), _UNFINISHED if denied and is_last else {})
        if step.tool or not is_last:
            yield LoggedMoment(_ABOUT[STEPS.name], steps_json(window), {}, window)
        if step.is_error and step.result:
            labels = {"ERROR_CLASSIFICATION": passed[index]} if index in passed else {}
            yield _moment(ERROR, ErrorContext(error_message=step.result), labels)


def _moment(kind: Moment, context: Context, labels: dict[str, WeakLabel]) -> LoggedMoment:
    return LoggedMoment(_ABOUT[kind.name], _json(context), labels)


def _json(context: Context) -> bytes:
    return context.model_dump_json(exclude_none=True).encode()


def _ends_on_question(text: str) -> bool:
    return text.rstrip(_CLOSING_MARKS).endswith(("?", "？"))
