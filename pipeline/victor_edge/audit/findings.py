"""What went wrong in one run."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from victor_edge.audit.judge import Judge
from victor_edge.decisions.history import WINDOW, Step
from victor_edge.decisions.reply import ReplyContext
from victor_edge.logs.transcript import Transcript
from victor_edge.logs.turn import Turn, joined
from victor_edge.logs.weak_labels import retries, verdict, with_following

Kind = Literal["loop", "stop", "retry"]

_LONGEST_PAUSE = 2
"""Steps without an alarm that do not end a loop."""
_BEFORE_A_STOP = 2


@dataclass(frozen=True)
class Finding:
    kind: Kind
    title: str
    confidence: float | None
    """The model's. None where the log itself proves the finding."""
    request: str
    steps: dict[int, Step]
    """What shows it, by number in the run."""
    flagged: frozenset[int]
    next_message: str = ""

    @property
    def wasted(self) -> set[int]:
        return {number for number in self.flagged if self.steps[number].tool}


@dataclass(frozen=True)
class AuditedRun:
    name: str
    agent: str
    title: str
    calls: int
    stages: list[list[str]]
    """For each turn, the stage of each step. The closing reply has none."""
    findings: list[Finding]

    @property
    def wasted(self) -> int:
        """A call that is both in a loop and a retry counts once."""
        return len(set().union(*(finding.wasted for finding in self.findings)))


def examine(transcript: Transcript, judge: Judge) -> AuditedRun:
    stages, findings, first = [], [], 1
    for turn, following in with_following(joined(transcript.turns)):
        working = len(turn.steps) - bool(turn.reply)
        stages.append([judge.stage(turn.history(index)) for index in range(working)] + ["reply"] * bool(turn.reply))
        findings += [*_loops(turn, first, judge), *_retries(turn, first, judge), *_stop(turn, following, first, judge)]
        first += len(turn.steps)
    title = next((turn.request for turn in transcript.turns if turn.request), "")
    calls = sum(len(turn.tools) for turn in transcript.turns)
    return AuditedRun(transcript.group, transcript.agent, title, calls, stages, findings)


def _loops(turn: Turn, first: int, judge: Judge) -> Iterator[Finding]:
    """The calls from a loop's first alarm to its last are wasted. Those that led up to it may have been needed."""
    # A reply that follows a call hands the turn back, which ends any loop.
    judged = len(turn.steps) - bool(turn.reply and any(step.tool for step in turn.steps[-2:]))
    alarms = {index: alarm for index in range(judged) if (alarm := judge.loop(turn.history(index)))}
    spans: list[range] = []
    for index in alarms:
        goes_on = spans and index - spans[-1].stop <= _LONGEST_PAUSE
        spans.append(range(spans.pop().start if goes_on else index, index + 1))
    for span in spans:
        surest = max((alarms[index] for index in span if index in alarms), key=lambda alarm: alarm.confidence)
        tools = dict.fromkeys(turn.steps[index].tool or "talk" for index in span)
        title = f"{surest.output.loop_type.capitalize()}: {', '.join(list(tools)[:3])}"
        steps = _numbered(turn, first, range(span.start + 1 - WINDOW, span.stop))
        yield Finding("loop", title, surest.confidence, turn.request, steps, frozenset(first + i for i in span))


def _retries(turn: Turn, first: int, judge: Judge) -> Iterator[Finding]:
    for failures, success, _ in retries(turn):
        failed = turn.steps[failures[0]]
        if success is None and (permanent := judge.permanent(failed.result or "")):
            title = f"{failed.tool} failed {len(failures)} times with nothing changed"
            steps = _numbered(turn, first, range(failures[0], failures[-1] + 1))
            flagged = frozenset(first + index for index in failures[1:])
            yield Finding("retry", title, permanent.confidence, turn.request, steps, flagged)


def _stop(turn: Turn, following: Turn | None, first: int, judge: Judge) -> Iterator[Finding]:
    accepted = verdict(turn, following)
    if not turn.reply or accepted:
        return
    if accepted is False:
        title, confidence = "The user said that the work was not done", None
    elif early := judge.early_stop(ReplyContext(response=turn.reply, user_message=turn.request or None)):
        title, confidence = "Stopped with more to do", early.confidence
    else:
        return
    last = len(turn.steps) - 1
    steps = _numbered(turn, first, range(last - _BEFORE_A_STOP, last + 1))
    next_message = following.request if following else ""
    yield Finding("stop", title, confidence, turn.request, steps, frozenset([first + last]), next_message)


def _numbered(turn: Turn, first: int, indices: range) -> dict[int, Step]:
    return {first + index: turn.steps[index] for index in indices if index >= 0}
