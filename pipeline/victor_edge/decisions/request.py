"""Decisions about a user's message."""

import re
from typing import Literal

from pydantic import Field, computed_field

from victor_edge.decisions.base import Answer, Context, Decision, Moment, Output
from victor_edge.decisions.text import Passage, passage


class RequestContext(Context):
    user_message: str
    previous_reply: str | None = None


def _render(request: RequestContext) -> list[Passage]:
    message = passage("message", request.user_message, head=52, tail=28)
    # The shorter the message, the more of its meaning lies in what it answers.
    size = len(message.text.encode())
    recall = 48 if size < 48 else 24 if size < 140 else 0
    return [message, passage("previous", request.previous_reply if recall else None, head=0, tail=recall)]


REQUEST = Moment("request", RequestContext, _render)


class Task(Answer):
    """The task that the message sets. Read a short follow-up in the light of the previous reply."""

    task_type: Literal["action", "edit", "generation", "analysis", "search"] = Field(
        description="The part that takes most work decides. "
        "action: fix something broken, or carry out an operation (run, test, build, install, commit, release). "
        "edit: change code or text that is not broken. generation: make something new. "
        "analysis: explain, review, plan, discuss or answer, changing nothing. "
        "search: find or list where something is. "
        "Outside programming, doing something (book, send, refund) is action, looking something up is search, writing "
        "is generation, and changing a text or a record is edit. A bare yes takes the type of what it sets off. "
        "A fault followed by 'what do you think?' is analysis."
    )
    deliverables: list[
        Literal[
            "file_modified", "file_created", "code_executed", "analysis_provided", "answer_provided", "plan_provided"
        ]
    ] = Field(
        min_length=1,
        description="file_modified, file_created: an existing file must change, or a new one is needed. "
        "code_executed: running something is itself asked for. analysis_provided: a review or diagnosis that takes "
        "investigation. answer_provided: a direct answer or search result. plan_provided: a plan, design or options.",
    )
    complexity: Literal["simple", "medium", "complex"] = Field(
        description="simple: up to about three tool calls. medium: one bounded piece of work in a few files. "
        "complex: many files or steps, design work, or a bug that takes real digging."
    )


class ToolNecessity(Answer):
    """Whether the agent needs tools to reply."""

    requires_tools: bool = Field(description="False only when general knowledge and the text shown are enough.")


class PromptFocus(Answer):
    """The sections of the system prompt that the message needs."""

    sections: list[
        Literal["grounding", "tool_guidance", "completion", "parallel_read", "file_pagination", "concise_mode"]
    ] = Field(
        description="grounding: the reply must rest on project facts or tool output. tool_guidance: files will change, "
        "commands run, or several look-ups be made. completion: work of several steps. parallel_read: several files "
        "clearly have to be read. file_pagination: large files, logs or diffs do. "
        "concise_mode: a short reply is wanted."
    )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def tools_guidance(self) -> bool:
        return "tool_guidance" in self.sections


_OPENING = re.compile(
    r"\W*(?:please |can you |could you |now )*(?:(?P<action>fix|run|commit|push|merge|install|deploy|debug)"
    r"|(?P<edit>rename|refactor|reword|replace)|(?P<generation>implement|create|generate|scaffold)"
    r"|(?P<analysis>explain|summari[sz]e|compare|describe)|(?P<search>grep|locate|where is|where are))\b"
)
_SMALL_TALK = re.compile(r"\W*(?:hi|hello|hey|thanks|thank you|bye)\W*")


def _task_rule(request: RequestContext) -> Output | None:
    opening = _OPENING.match(request.user_message[:100].lower())
    return {"task_type": opening.lastgroup} if opening else None


def _necessity_rule(request: RequestContext) -> Output | None:
    return {"requires_tools": False} if _SMALL_TALK.fullmatch(request.user_message[:100].lower()) else None


DECISIONS = [
    Decision(
        "TASK_CLASSIFICATION",
        REQUEST,
        Task,
        default={"task_type": "action", "deliverables": ["file_modified"], "complexity": "medium"},
        rule=_task_rule,
    ),
    Decision("TOOL_NECESSITY", REQUEST, ToolNecessity, default={"requires_tools": True}, rule=_necessity_rule),
    Decision("PROMPT_FOCUS", REQUEST, PromptFocus, default={"sections": ["grounding", "tool_guidance", "completion"]}),
]
