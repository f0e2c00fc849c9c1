"""What went wrong in one run."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import Literal, NamedTuple

from victor_edge.audit.judge import Judge
from victor_edge.decisions.history import Step
from victor_edge.guard import Advice
from victor_edge.guard.progress import only_repeats
from victor_edge.logs.transcript import Transcript
from victor_edge.logs.turn import Turn, joined
from victor_edge.logs.weak_labels import retries, verdict

Kind = Literal["loop", "stop", "retry"]

_LONGEST_PAUSE = 6
"""Steps between two of the guard's warnings that are still about one loop."""
_SHOWN_BEFORE_A_LOOP, _SHOWN_BEFORE_A_STOP = 6, 2


class Intervention(NamedTuple):
    step: int
    """The number in the run of the step after which the guard would have acted."""
    advice: Advice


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
    guard: tuple[Intervention, ...] = ()

    @property
    def wasted(self) -> set[int]:
        return {number for number in self.flagged if self.steps[number].tool and self.kind != "stop"}


@dataclass(frozen=True)
class AuditedRun:
    id: str
    file: str
    started: datetime | None
    agent: str
    title: str
    calls: int
    input_tokens: int
    output_tokens: int
    stages: list[list[str]]
    """For each turn, the stage of each step. The closing reply has none. Empty if they were not judged."""
    findings: list[Finding]

    @property
    def wasted(self) -> int:
        """A call that is both in a loop and a retry counts once."""
        return len(set().union(*(finding.wasted for finding in self.findings)))


def examine(transcript: Transcript, judge: Judge, with_stages: bool) -> AuditedRun:
    """A run with findings gets its stages in any case. They cost far more than all the rest."""
    turns = transcript.turns
    has_tools = bool(transcript.offered) or any(turn.tools for turn in transcript.inherited + turns)
    findings: list[Finding] = []
    first = 1
    for parts in _requests(turns):
        (whole,) = joined(parts)
        alarms: list[Intervention] = []
        for count in range(1, len(parts) + 1):
            (so_far,) = joined(parts[:count])
            acted = [Intervention(first + place, advice) for place, advice in judge.interventions(so_far, has_tools)]
            alarms += [one for one in acted if one.advice.action != "nudge"]
            findings += _early_stops(so_far, first, [one for one in acted if one.advice.action == "nudge"])
        findings += [*_loops(whole, first, alarms), *_retries(whole, first, judge)]
        first += len(whole.steps)
    return AuditedRun(
        id=transcript.id or transcript.group,
        file=transcript.excerpts.text(str(transcript.file or ""), 200),
        started=transcript.started,
        agent=transcript.agent,
        title=next((turn.request for turn in turns if turn.request), ""),
        calls=sum(len(turn.tools) for turn in turns),
        input_tokens=sum(turn.input_tokens for turn in turns),
        output_tokens=sum(turn.output_tokens for turn in turns),
        stages=[_stages(turn, judge) for turn in joined(turns)] if with_stages or findings else [],
        findings=findings,
    )


def _stages(turn: Turn, judge: Judge) -> list[str]:
    working = len(turn.steps) - bool(turn.reply)
    return [judge.stage(turn.history(place)) for place in range(working)] + ["reply"] * bool(turn.reply)


def _requests(turns: list[Turn]) -> list[list[Turn]]:
    """Each turn with those after it that only say "continue"."""
    groups: list[list[Turn]] = []
    for turn in turns:
        if groups and len(joined([groups[-1][-1], turn])) == 1:
            groups[-1].append(turn)
        else:
            groups.append([turn])
    return groups


def _loops(turn: Turn, first: int, alarms: list[Intervention]) -> Iterator[Finding]:
    """A loop is counted from its first warning, since the calls that led up to it may have been needed."""
    loops: list[list[Intervention]] = []
    for alarm in alarms:
        if loops and alarm.step <= _end_of_loop(turn, loops[-1][-1].step - first) + first + _LONGEST_PAUSE:
            loops[-1].append(alarm)
        else:
            loops.append([alarm])
    for loop in loops:
        places = range(loop[0].step - first, _end_of_loop(turn, loop[-1].step - first) + 1)
        tools = dict.fromkeys(turn.steps[place].tool or "talk" for place in places)
        yield Finding(
            "loop",
            f"Loop of {', '.join(list(tools)[:3])}",
            max(alarm.advice.confidence for alarm in loop),
            turn.request,
            _numbered(turn, first, range(places.start - _SHOWN_BEFORE_A_LOOP, places.stop)),
            frozenset(first + place for place in places),
            guard=tuple(loop),
        )


def _end_of_loop(turn: Turn, alarm: int) -> int:
    """The place of the last step that goes on repeating after an alarm. A reply in between does not end a loop."""
    calls = [place for place in range(alarm + 1, len(turn.steps)) if turn.steps[place].tool]
    return max(takewhile(lambda place: only_repeats(turn.steps[: place + 1], place), calls), default=alarm)


def _retries(turn: Turn, first: int, judge: Judge) -> Iterator[Finding]:
    for failures, success, _ in retries(turn):
        if success is not None:
            continue
        failed = turn.steps[failures[0]]
        error_type, confidence = judge.error_type(failed.result or "")
        if error_type == "permanent":
            title = f"{failed.tool} failed {len(failures)} times with nothing changed"
            steps = _numbered(turn, first, range(failures[0], failures[-1] + 1))
            flagged = frozenset(first + place for place in failures[1:])
            yield Finding("retry", title, confidence, turn.request, steps, flagged)


def _early_stops(turn: Turn, first: int, nudges: list[Intervention]) -> Iterator[Finding]:
    """The replies that the guard would have sent back, and the one that the user did."""
    last = first + len(turn.steps) - 1
    answer = turn.following.request if turn.following else ""
    is_denied = verdict(turn, turn.following) is False
    by_step = {nudge.step: nudge for nudge in nudges if turn.steps}
    for number in sorted({*by_step, last} if is_denied else by_step):
        steps = _numbered(turn, first, range(number - first - _SHOWN_BEFORE_A_STOP, number - first + 1))
        guard = (by_step[number],) if number in by_step else ()
        if is_denied and number == last:
            title, confidence = "The user said that the work was not done", None
        else:
            is_empty = turn.ended_empty and number == last
            title = "Stopped with an empty reply" if is_empty else "Stopped with more to do"
            confidence = by_step[number].advice.confidence
        next_message = answer if number == last else ""
        yield Finding("stop", title, confidence, turn.request, steps, frozenset([number]), next_message, guard)


def _numbered(turn: Turn, first: int, places: range) -> dict[int, Step]:
    return {first + place: turn.steps[place] for place in places if place >= 0}
