"""An agent's steps as the model reads them: the last few in brief, and in words how all of them repeat."""

import re
from collections.abc import Iterable
from itertools import takewhile

from victor_edge.decisions.history import StepsContext
from victor_edge.decisions.repetition import Match, Repetition
from victor_edge.decisions.text import Passage, passage

_SHOWN_STEPS = 6
_REACH = 9
"""How far back a single step is compared. Healthy runs too come back to a call after a longer while."""
_IDLE_TOOLS = {"think", "noop"}
_COUNTS = ("zero", "one", "two", "three", "four", "many")
_CALL_MARKS = {Match.SAME: "again", Match.RENUMBERED: "next", Match.CLOSE: "similar", Match.DIFFERENT: ""}
_RESULT_MARKS = {Match.SAME: "same", Match.RENUMBERED: "number", Match.CLOSE: "close", Match.DIFFERENT: "new"}
# A command that prints a constant or asks the machine about itself, and is followed by nothing.
_FILLER = re.compile(
    r"(?:(?:echo|printf?|console\.log|write-output)\b[ (]*(?:[\"'][^$>|]*[\"']\)?|[\w .,!]*)"
    r"|true|:|pass|pwd|date|whoami|hostname|clear|cd \.|exit 0|select 1|# .*|);?"
)
_WAITS = re.compile(r"(?<![a-z])(?:sleep|wait|pause|delay)(?![a-z])")


def render_steps(context: StepsContext) -> list[Passage]:
    if not context.steps:
        return []
    found, last = Repetition(context.steps), context.steps[-1]
    shown = range(max(0, len(context.steps) - _SHOWN_STEPS), found.last)
    return [
        *(part for place in shown for part in _earlier_step(found, place)),
        passage("purpose", last.purpose(), head=8, tail=16),
        passage("call", _call(found, found.last) if last.tool else "say", head=26, tail=8),
        passage("result", f"{_marks(found, found.last)} {last.result or ''}", head=22, tail=8),
        passage("tally", _tally(found), head=44, tail=0),
    ]


def _earlier_step(found: Repetition, place: int) -> list[Passage]:
    """What the last step shows already is left out. The step before it has its result too: it may be a job's status."""
    step, is_previous = found.steps[place], place == found.last - 1
    call, result = found.match(place, found.last)
    if call == Match.SAME:
        text = "this"
    elif step.tool and step.tool == found.steps[-1].tool:
        text = f"- {found.difference(place)}"
    else:
        text = _call(found, place)
    parts = [passage("step", f"{_marks(found, place)} {text}", head=16 if is_previous else 10, tail=0)]
    if is_previous and result != Match.SAME:
        parts.append(passage("previous", step.result, head=14, tail=0))
    return parts


def _call(found: Repetition, place: int) -> str:
    step = found.steps[place]
    return f"{step.tool} {found.argument_texts[place]}" if step.tool else f"say {step.text or ''}"


def _marks(found: Repetition, place: int) -> str:
    """How a step compares with the earlier one that it is most like."""
    step = found.steps[place]
    call, result = max(found.earlier(place, _REACH), key=sum, default=(Match.DIFFERENT, Match.DIFFERENT))
    marks = [_CALL_MARKS[call], "fail" if step.is_error else "", _RESULT_MARKS[result] if step.result else "empty"]
    return " ".join(filter(None, marks))


def _tally(found: Repetition) -> str:
    """The counts that tell a loop. A round may end on an edit or a pause, so the step before the last is read too."""
    steps, recent = found.steps, range(max(0, found.last - 1), found.last + 1)
    matches = found.earlier(found.last, _REACH)
    own_results = [result for call, result in matches if call == Match.SAME]
    other_calls = _calls_with_this_result(found)
    counts = {
        "repeat": own_results.count(Match.SAME),
        "number": own_results.count(Match.RENUMBERED) + own_results.count(Match.CLOSE),
        "move": own_results.count(Match.DIFFERENT),
        "next": other_calls.count(Match.RENUMBERED),
        "similar": other_calls.count(Match.CLOSE),
        "other": other_calls.count(Match.DIFFERENT),
        "result": max(_same_results(found, place, Match.SAME) for place in recent),
        "error": max(_same_results(found, place, Match.CLOSE) + 1 if steps[place].is_error else 0 for place in recent),
        "old": found.stale(),
        "talk": _in_a_row(not step.tool for step in reversed(steps)),
        "idle": _in_a_row(_is_filler(found, place) for place in reversed(range(len(steps)))),
        "nothing": _in_a_row(reversed(found.found_nothing)),
        "wait": sum(_is_wait(found, place) for place in range(len(steps))[-_REACH:]),
    }
    words = [f"{name} {_count(count)}" for name, count in counts.items() if count]
    alive = any(steps[place].shows_live_job() for place in recent)
    return " ".join([*words, *_cycle(found), *(["live"] if alive else []), *_varied(found)]) or "none"


def _in_a_row(newest_first: Iterable[bool]) -> int:
    return len(list(takewhile(bool, newest_first)))


def _is_wait(found: Repetition, place: int) -> bool:
    return bool(found.steps[place].tool and _WAITS.search(_call(found, place)[:60].lower()))


def _is_filler(found: Repetition, place: int) -> bool:
    step = found.steps[place]
    if not step.tool or step.tool.lower() in _IDLE_TOOLS:
        return True
    return bool(step.arguments and _FILLER.fullmatch(found.argument_texts[place][:200].strip().lower()))


def _varied(found: Repetition) -> list[str]:
    """The argument that changed while the result stayed. Its name tells a new item from a knob that is turned."""
    last = found.steps[-1]
    for place in reversed(range(max(0, found.last - _REACH), found.last)):
        step, (call, result) = found.steps[place], found.match(place, found.last)
        if step.tool == last.tool and call != Match.SAME and result >= Match.CLOSE:
            return [f"change {key}" for key in last.changed_arguments(step)[:1]]
    return []


def _calls_with_this_result(found: Repetition) -> list[Match]:
    """Rewordings and batches: how nearly the calls of the last step's tool that got the same answer match it."""
    places = range(max(0, found.last - _REACH), found.last)
    matches = [found.match(place, found.last) for place in places if found.steps[place].tool == found.steps[-1].tool]
    return [call for call, result in matches if result >= Match.RENUMBERED]


def _same_results(found: Repetition, place: int, least: Match) -> int:
    if not found.steps[place].result:
        return 0
    return sum(result >= least for _, result in found.earlier(place, _REACH))


def _cycle(found: Repetition) -> list[str]:
    """The strictest kind of cycle that the last steps form, with its length and rounds."""
    kinds = {"circle": (Match.SAME, Match.SAME), "round": (Match.SAME, Match.CLOSE), "like": (Match.CLOSE, Match.CLOSE)}
    for name, (call, result) in kinds.items():
        length, rounds = found.cycle(call, result)
        if rounds > 2 or length > 1:
            return [f"{name} {length} times {_count(rounds)}"]
    return []


def _count(count: int) -> str:
    return _COUNTS[min(count, len(_COUNTS) - 1)]
