"""What a turn's steps and notices say without a model. A *round* is one response of the agent's, with its results."""

from victor_edge.decisions.history import WINDOW, Step
from victor_edge.decisions.repetition import Match, Repetition
from victor_edge.guard.advice import STOP, WARNING
from victor_edge.logs.turn import Call, Turn


def round_starts(steps: list[Step]) -> list[int]:
    """The place of each round's first step. Parallel calls are one attempt, since none saw another's result."""
    return [place for place, step in enumerate(steps) if not (place and are_parallel(steps[place - 1], step))]


def are_parallel(first: Step, second: Step) -> bool:
    return isinstance(first, Call) and isinstance(second, Call) and first.batch == second.batch


def notice_places(turn: Turn, opening: str) -> list[int]:
    """Where the notices with this opening stand, since the user last spoke."""
    return [place for place, text in turn.notices if text.startswith(opening) and place > turn.resumed_at]


def ignores_stop(turn: Turn) -> bool:
    """Whether the agent calls tools in the last turn that a stop gave it. Once it has replied, that run is over."""
    stops = notice_places(turn, STOP)
    return bool(stops) and all(step.tool for step in turn.steps[stops[-1] :])


def nudges_given(turn: Turn) -> int:
    return sum(place >= turn.resumed_at and not text.startswith((WARNING, STOP)) for place, text in turn.notices)


def comes_back(turn: Turn) -> bool:
    """Whether the last call, with its result, is also among the steps just before it."""
    return Repetition(_same_calls(turn.steps[-WINDOW:])).repeats() > 0


def is_repeated(turn: Turn, times: int) -> bool:
    """Whether the last call keeps coming back, and has got its last result that often since the user spoke."""
    calls = _same_calls(turn.steps[turn.resumed_at :])
    return len(calls) >= times and comes_back(turn) and Repetition(calls).repeats() + 1 >= times


def only_repeats(steps: list[Step], start: int) -> bool:
    """Whether each step from `start` on makes an earlier call again, and gets much the same result."""
    first = max(0, start - WINDOW)
    repetition = Repetition(steps[first:])
    return all(
        any(call == Match.SAME and result >= Match.CLOSE for call, result in repetition.earlier(place - first, WINDOW))
        for place in range(start, len(steps))
    )


def _same_calls(steps: list[Step]) -> list[Step]:
    """Those that make the last step's call."""
    if not steps or not isinstance(last := steps[-1], Call):
        return []
    calls = (step for step in steps if isinstance(step, Call))
    return [call for call in calls if call.fingerprint == last.fingerprint and call.tool == last.tool]
