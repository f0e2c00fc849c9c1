"""The steps that an example holds: the last few whole, and older ones only as far as comparing them needs."""

import re
from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

from victor_edge.decisions.history import WINDOW, Step, StepsContext

WHOLE_STEPS = 6

_LONGEST_KEPT = 120
_KEPT_OF_CALL, _KEPT_OF_RESULT = 60, 24
_WORD = re.compile(r"\b[^\W\d]+\b")
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")


class _Part(NamedTuple):
    """A call or a result that is long enough to shorten."""

    wording: int
    """Equal for texts that differ in nothing but numbers, ids and punctuation."""
    short: str


def windows(steps: list[Step]) -> Iterator[StepsContext]:
    """The context of each step.

    An older step's long call or result is cut to its start and a digest, unless another step of the window has the
    same wording. So whatever repeats stays whole, and whatever differs still differs.
    """
    for end in range(1, min(len(steps), WHOLE_STEPS) + 1):
        yield StepsContext(steps=steps[:end])
    if len(steps) <= WHOLE_STEPS:
        return
    calls = [_part(step.argument_text() if step.tool else step.text, _KEPT_OF_CALL) for step in steps]
    results = [_part(step.result, _KEPT_OF_RESULT) for step in steps]
    shortened: dict[tuple[int, str | None, str | None], Step] = {}
    for end in range(WHOLE_STEPS + 1, len(steps) + 1):
        start, first_whole = max(0, end - WINDOW), end - WHOLE_STEPS
        older = []
        short_calls, short_results = _unrepeated(calls[start:end]), _unrepeated(results[start:end])
        for key in zip(range(start, first_whole), short_calls, short_results, strict=False):
            if key not in shortened:
                shortened[key] = _shorten(steps[key[0]], *key[1:])
            older.append(shortened[key])
        yield StepsContext(steps=older + steps[first_whole:end])


def _part(text: str | None, kept: int) -> _Part | None:
    if not text or len(text) <= _LONGEST_KEPT:
        return None
    wording = hash(tuple(_WORD.findall(text.lower())))
    # In letters and as two words, or comparing would take it for an id, or the texts for close.
    digest = sha256(text.encode(errors="replace")).hexdigest()[:10].translate(_AS_LETTERS)
    return _Part(wording, f"{text[:kept]} … {digest[:5]} {digest[5:]}")


def _unrepeated(parts: list[_Part | None]) -> list[str | None]:
    wordings = [part.wording for part in parts if part]
    return [part.short if part and wordings.count(part.wording) == 1 else None for part in parts]


def _shorten(step: Step, call: str | None, result: str | None) -> Step:
    if not step.tool:
        return Step(text=call or step.text)
    return Step(tool=step.tool, arguments=call or step.arguments, result=result or step.result, is_error=step.is_error)
