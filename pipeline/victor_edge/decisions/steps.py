"""Decisions about an agent's last few steps."""

from itertools import takewhile
from typing import Literal

from pydantic import Field

from victor_edge.decisions.base import NO, Answer, Decision, Moment, Output, Tie
from victor_edge.decisions.history import Echoes, Step, StepsContext, echoes
from victor_edge.decisions.text import Passage, passage

_COUNTS = ("zero", "one", "two", "three", "many")


def _marks(step: Step, echo: Echoes) -> str:
    call = "again" if echo.same_call else "similar" if echo.alike_call else ""
    result = "same" if echo.same_result else "close" if echo.alike_result else "new" if step.result else "empty"
    return " ".join(filter(None, [call, "failed" if step.is_error else "", result]))


def _call(step: Step) -> str:
    return f"{step.tool} {step.argument_text()}" if step.tool else f"say {step.text or ''}"


def _tally(steps: list[Step], found: list[Echoes]) -> str:
    """Counts that tell a loop. A cycle of two may end on either of its steps, so both are read."""
    recent = list(zip(steps, found, strict=True))[-2:]
    counts = {
        "repeat": found[-1].same_step,
        "like": found[-1].alike_step,
        "cycle": min(echo.alike_step for _, echo in recent),
        "result": max(echo.same_result for _, echo in recent),
        "error": max(echo.alike_result + 1 if step.is_error else 0 for step, echo in recent),
        "idle": len(list(takewhile(lambda step: not step.tool, reversed(steps)))),
    }
    return " ".join(f"{name} {_COUNTS[min(count, 4)]}" for name, count in counts.items() if count) or "none"


def _render(history: StepsContext) -> list[Passage]:
    if not history.steps:
        return []
    found = echoes(history.steps)
    *earlier, last = history.steps
    past = [
        passage("step", f"{_marks(step, echo)} {_call(step)}", head=14 if step is earlier[-1] else 8, tail=0)
        for step, echo in zip(earlier, found, strict=False)
    ]
    return [
        *past,
        passage("purpose", last.purpose(), head=8, tail=20),
        passage("call", _call(last) if last.tool else "say", head=26, tail=8),
        passage("result", f"{_marks(last, found[-1])} {last.result or ''}", head=14, tail=6),
        passage("tally", _tally(history.steps, found), head=12, tail=0),
    ]


STEPS = Moment("steps", StepsContext, _render)


class Loop(Answer):
    """Whether the agent is stuck now, at its last step."""

    is_loop: bool = Field(description="False exactly when the loop type is none.")
    loop_type: Literal["none", "repetition", "circular", "stalling"] = Field(
        description="repetition: essentially the same call and result three or more times. circular: it goes round "
        "between calls or variations, at least twice over, and keeps getting the same failure or information. "
        "stalling: three or more steps in a row do nothing. none: all else; batch edits, paging, polling a running "
        "job and rounds whose results change are progress."
    )


class Stage(Answer):
    """What the agent's last step is for."""

    stage: Literal["initial", "planning", "reading", "analysis", "execution", "verification"] = Field(
        description="initial: no steps yet. planning: writes or updates a plan, or asks how to proceed. "
        "reading: lists, searches or reads. analysis: reproduces, experiments or states a hypothesis. "
        "execution: edits, creates, installs, commits or does the job. verification: checks work already done."
    )


_STAGE_OF_TOOL = {
    **dict.fromkeys(["read", "read_file", "grep", "glob", "ls"], "reading"),
    **dict.fromkeys(["edit", "write", "write_file", "apply_patch"], "execution"),
    **dict.fromkeys(["todowrite", "update_plan"], "planning"),
}


def _loop_rule(history: StepsContext) -> Output | None:
    """Only a repeated failure fires: a repeated success may be polling."""
    repeats = history.steps and history.steps[-1].is_error and echoes(history.steps)[-1].same_step >= 2
    return {"is_loop": True, "loop_type": "repetition"} if repeats else None


def _stage_rule(history: StepsContext) -> Output | None:
    stage = _STAGE_OF_TOOL.get((history.steps[-1].tool or "").lower()) if history.steps else None
    return {"stage": stage} if stage else None


_NO_LOOP = {"is_loop": False, "loop_type": "none"}

DECISIONS = [
    Decision(
        "LOOP_DETECTION",
        STEPS,
        Loop,
        default=_NO_LOOP,
        rule=_loop_rule,
        exact=lambda history: None if history.steps else _NO_LOOP | {"confidence": 1.0},
        tie=Tie(NO, "loop_type", "none"),
    ),
    Decision(
        "STAGE_TRANSITION",
        STEPS,
        Stage,
        default={"stage": "execution"},
        rule=_stage_rule,
        exact=lambda history: None if history.steps else {"stage": "initial", "confidence": 1.0},
    ),
]
