"""The moments of a transcript at which an agent's host has a decision to make."""

from collections.abc import Iterator
from typing import NamedTuple

from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.base import Context, Moment
from victor_edge.decisions.error import ERROR, ErrorContext
from victor_edge.decisions.history import StepsContext
from victor_edge.decisions.reply import REPLY, ReplyContext
from victor_edge.decisions.request import REQUEST, RequestContext
from victor_edge.decisions.steps import STEPS
from victor_edge.decisions.tool_selection import ToolRequest
from victor_edge.logs.transcript import Transcript
from victor_edge.logs.turn import Turn, joined
from victor_edge.logs.weak_labels import WeakLabel, passing_errors, tools_used, verdict
from victor_edge.logs.windows import windows

_TOOL_REQUEST = BUILT_IN["TOOL_SELECTION"].moment
_ABOUT = {
    moment.name: [str(decision.name) for decision in BUILT_IN.about(moment)]
    for moment in (REQUEST, _TOOL_REQUEST, REPLY, STEPS, ERROR)
}
_ABOUT_A_STATEMENT = [name for name in _ABOUT[REPLY.name] if name != "QUESTION_CLASSIFICATION"]
_UNFINISHED = {"COMPLETION_DETECTION": WeakLabel({"is_complete": False}, "user_contradicted")}
_CLOSING_MARKS = " \n*_`)\"'"

_Found = tuple[Moment, Context, dict[str, WeakLabel]]


class LoggedMoment(NamedTuple):
    context: Context
    decisions: list[str]
    labels: dict[str, WeakLabel]
    """For some of the decisions."""


def moments_in(transcript: Transcript) -> Iterator[LoggedMoment]:
    for moment, context, labels in _moments(transcript):
        asks_nothing = moment is REPLY and not _ends_on_question(context)
        yield LoggedMoment(context, _ABOUT_A_STATEMENT if asks_nothing else _ABOUT[moment.name], labels)


def _moments(transcript: Transcript) -> Iterator[_Found]:
    # A fork's own request may deny a reply that it inherited. The collection drops what it has already.
    turns = transcript.inherited + transcript.turns
    contexts = (context for whole in joined(turns) for context in windows(whole.steps))
    for turn in turns:
        if turn.request:
            used = tools_used(turn)
            needed = {"TOOL_NECESSITY": WeakLabel({"requires_tools": True}, "tools_used")} if used else {}
            yield REQUEST, RequestContext(user_message=turn.request, previous_reply=turn.previous_reply), needed
            if used:
                request = ToolRequest(user_message=turn.request, available_tools=transcript.offered)
                yield _TOOL_REQUEST, request, {"TOOL_SELECTION": WeakLabel({"tools": used}, "tools_used")}
        yield from _moments_of_steps(turn, contexts)
        yield from ((ERROR, ErrorContext(error_message=error), {}) for error in turn.errors if error)


def _moments_of_steps(turn: Turn, contexts: Iterator[StepsContext]) -> Iterator[_Found]:
    """Draws one of `contexts` for each step."""
    passed = passing_errors(turn)
    denied = verdict(turn, turn.following) is False
    for index, step in enumerate(turn.steps):
        is_last, context = index == len(turn.steps) - 1, next(contexts)
        if step.text:
            reply = ReplyContext(response=step.text, user_message=turn.request or None)
            yield REPLY, reply, _UNFINISHED if denied and is_last else {}
        if step.tool or not is_last:
            yield STEPS, context, {}
        if step.is_error and step.result:
            labels = {"ERROR_CLASSIFICATION": passed[index]} if index in passed else {}
            yield ERROR, ErrorContext(error_message=step.result), labels


def _ends_on_question(context: Context) -> bool:
    return isinstance(context, ReplyContext) and context.response.rstrip(_CLOSING_MARKS).endswith(("?", "？"))
