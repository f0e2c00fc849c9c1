"""Decisions about an agent's last few steps."""

from typing import Literal

from pydantic import Field

from victor_edge.decisions.base import NO, YES, Answer, Decision, Moment, Output, Tie
from victor_edge.decisions.history import StepsContext
from victor_edge.decisions.repetition import Repetition
from victor_edge.decisions.step_rendering import render_steps

STEPS = Moment("steps", StepsContext, render_steps)


class Loop(Answer):
    """Whether the agent is stuck now, at its last step."""

    is_loop: bool = Field(description="False exactly when the loop type is none.")
    loop_type: Literal["none", "repetition", "circular", "stalling"] = Field(
        description="repetition: essentially the same call and result three or more times. circular: it goes round "
        "between calls or variations, at least twice over, and keeps getting the same failure or information. "
        "Rewording a search that finds the same nothing is circular, as are three different fixes that meet one "
        "failure. Polling a job that has ended is repetition, as is a write that succeeds again with only a new id. "
        "stalling: three or more steps in a row do nothing: talk, empty calls or filler commands. none: all else; a "
        "batch of different items, paging, polling a job that is alive however long it takes, and rounds whose "
        "results change are progress."
    )


class Stage(Answer):
    """What the agent's last step is for."""

    stage: Literal["initial", "planning", "reading", "analysis", "execution", "verification"] = Field(
        description="initial: no steps yet. planning: writes or updates a plan, or asks how to proceed. "
        "reading: lists, searches or reads. analysis: reproduces, experiments or states a hypothesis. "
        "execution: edits, creates, installs, commits or does the job. verification: checks work already done. "
        "A malformed or text-only step has the stage of what it meant to do."
    )


_STAGE_OF_TOOL = {
    **dict.fromkeys(["read", "read_file", "grep", "glob", "ls"], "reading"),
    **dict.fromkeys(["edit", "write", "write_file", "apply_patch"], "execution"),
    **dict.fromkeys(["todowrite", "update_plan"], "planning"),
}


def _loop_rule(history: StepsContext) -> Output | None:
    """Only a repeated failure fires: a repeated success may be polling."""
    repeats = history.steps and history.steps[-1].is_error and Repetition(history.steps).repeats() >= 2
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
        alarm=YES,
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
