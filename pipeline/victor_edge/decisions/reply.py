"""Decisions about an agent's reply, judged as if it came with no tool call."""

import re
from collections.abc import Callable
from typing import Literal

from pydantic import Field, computed_field

from victor_edge.decisions.base import YES, Answer, Context, Decision, Moment, Output, Tie
from victor_edge.decisions.text import Passage, passage


class ReplyContext(Context):
    response: str
    user_message: str | None = None


_SENTENCE_END = re.compile(r"[.!?] |\n")


def last_question(response: Passage) -> Passage:
    """For the linear tier alone, which cannot tell where in a text a word stands."""
    asking = response.text[: response.text.rfind("?") + 1]
    return Passage("question", _SENTENCE_END.split(asking)[-1], head=0, tail=0)


def _render(reply: ReplyContext) -> list[Passage]:
    response = passage("response", reply.response, head=24, tail=60)
    # "Plan only" or "stop" decides whether the same reply ends the work. A short reply leaves room to read more of it.
    head, tail = (24, 12) if len(response.text) < 400 else (12, 8)
    return [passage("asked", reply.user_message, head, tail), response, last_question(response)]


REPLY = Moment("reply", ReplyContext, _render)


class Completion(Answer):
    """Whether the agent's reply ends the work."""

    is_complete: bool = Field(description="True exactly when the phase is done.")
    phase: Literal["done", "finalizing", "working", "stuck"] = Field(
        description="done: what was asked is delivered or answered, even if optional extras are offered. "
        "An offer to implement is such an extra only if the analysis was all that was asked for. "
        "Requested text is done whatever its tense, and so is a promise about the future or the "
        "acknowledgement of a stop. "
        "finalizing: the main work is finished and a last check, clean-up, commit or summary is announced. "
        "working: the work goes on, or waits for a choice, an approval or a running job; so is a reply that "
        "reports what is left, is cut off, is empty, or prints a tool call as text. "
        "stuck: the agent gives up, lacks what it needs, or keeps failing with no new idea."
    )


class Intent(Answer):
    """What the agent means by its reply."""

    intent: Literal["continuation", "completion", "asking_input", "stuck_loop"] = Field(
        description="continuation: it announces more work of its own, or waits for a job. completion: it presents the "
        "result, perhaps offering extras. asking_input: it needs the user before it can go on with requested work. "
        "stuck_loop: it repeats itself or keeps failing in the same way."
    )


_REASONS = {
    "prompt_tool_call": "The agent has more to do.",
    "request_summary": "The work looks finished, but the user has not been told the result.",
    "return_to_user": "The agent waits for the user or for a running job.",
    "finish": "The result is delivered.",
}


class Continuation(Answer):
    """What the host should do after the agent's reply."""

    action: Literal["prompt_tool_call", "request_summary", "return_to_user", "finish"] = Field(
        description=" ".join(f"{action}: {reason}" for action, reason in _REASONS.items())
        + " An agent that gives up returns to the user. One that only reports what is left, or whose reply is cut off, "
        "empty or a tool call printed as text, has more to do."
    )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def reason(self) -> str:
        return _REASONS[self.action]


class QuestionKind(Answer):
    """The last question in the agent's reply."""

    question_type: Literal["continuation", "clarification", "info", "rhetorical"] = Field(
        description="continuation: asks leave to go on or offers a next step, so that yes is an answer. "
        "clarification: asks what was meant, or which option. info: asks for a fact that only the user has. "
        "rhetorical: expects no answer."
    )


_ANNOUNCES_WORK = re.compile(r"(?:^|[.!\n]\s*)(?:now |next,? )?(?:let me(?! know)|i'll now|now i'll) [^.?\n]*[.:…]*$")
_LAST_QUESTION = re.compile(
    r"(?:^|[.!?\n]\s*)(?:(?P<clarification>which|do you mean|did you mean)\b[^.?\n]*"
    r"|(?P<continuation>shall i|should i|want me to)\b(?:(?! or )[^.?\n])*)\?$"
)


def _ending(reply: ReplyContext) -> str:
    return reply.response[-300:].strip().lower()


def _when_work_is_announced(output: Output) -> Callable[[ReplyContext], Output | None]:
    return lambda reply: output if _ANNOUNCES_WORK.search(_ending(reply)) else None


def _question_rule(reply: ReplyContext) -> Output | None:
    question = _LAST_QUESTION.search(_ending(reply))
    return {"question_type": question.lastgroup} if question else None


DECISIONS = [
    Decision(
        "COMPLETION_DETECTION",
        REPLY,
        Completion,
        default={"is_complete": False, "phase": "working"},
        rule=_when_work_is_announced({"is_complete": False}),
        tie=Tie(YES, "phase", "done"),
    ),
    Decision(
        "INTENT_CLASSIFICATION",
        REPLY,
        Intent,
        default={"intent": "completion"},
        rule=_when_work_is_announced({"intent": "continuation"}),
    ),
    Decision(
        "CONTINUATION_ACTION",
        REPLY,
        Continuation,
        default={"action": "return_to_user"},
        rule=_when_work_is_announced({"action": "prompt_tool_call"}),
        alarm="prompt_tool_call",
    ),
    Decision(
        "QUESTION_CLASSIFICATION", REPLY, QuestionKind, default={"question_type": "clarification"}, rule=_question_rule
    ),
]
