"""The steps that an example holds: the last few whole, and older ones only as far as comparing them needs."""

from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from typing import NamedTuple

from pydantic_core import to_json

from victor_edge.decisions.history import WINDOW, Step

WHOLE_STEPS = 6

_STEP_KEYS = ("text", "tool", "arguments", "result", "is_error")
_LONGEST_KEPT = 120
_KEPT_OF_CALL, _KEPT_OF_RESULT = 60, 24
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")
# Punctuation parts words, and the bytes of other scripts count as letters. A pattern would take five times as long.
_FOR_WORDS = bytes(byte if chr(byte).isalnum() else 32 for byte in range(128)) + bytes(97 + n % 26 for n in range(128))


class _Repeats(NamedTuple):
    """The nearest steps whose call, or result, has the same wording as this one's."""

    before: int
    after: int


def windows(steps: list[Step]) -> Iterator[list[bytes]]:
    """For each step, the JSON of each step in its window.

    An older step's long call or result is cut to its start and a digest, unless another step of the window has the
    same wording. So whatever repeats stays whole, and whatever differs still differs.
    """
    whole = [_json(step.text, step.tool, step.arguments, step.result, step.is_error) for step in steps]
    yield from (whole[:end] for end in range(1, min(len(steps), WHOLE_STEPS) + 1))
    if len(steps) <= WHOLE_STEPS:
        return
    calls = [step.argument_text() if step.tool else step.text or "" for step in steps]
    call_repeats, result_repeats = _repeats(calls), _repeats([step.result or "" for step in steps])

    @cache
    def older(place: int, cuts_call: bool, cuts_result: bool) -> bytes:
        step = steps[place]
        call = _cut(calls[place], _KEPT_OF_CALL) if cuts_call else None
        if not step.tool:
            return _json(call or step.text, None, None, None, None)
        result = _cut(step.result or "", _KEPT_OF_RESULT) if cuts_result else None
        return _json(None, step.tool, call or step.arguments, result or step.result, step.is_error)

    for end in range(WHOLE_STEPS + 1, len(steps) + 1):
        start, window = max(0, end - WINDOW), []
        for place in range(start, end - WHOLE_STEPS):
            call, result = call_repeats[place], result_repeats[place]
            cuts_call = call.before < start and call.after >= end
            window.append(older(place, cuts_call, result.before < start and result.after >= end))
        yield window + whole[end - WHOLE_STEPS : end]


def steps_json(window: list[bytes]) -> bytes:
    """The JSON of a `StepsContext`. Each step is in many windows, and is serialised once."""
    return b'{"steps":[%b]}' % b",".join(window)


def _repeats(texts: list[str]) -> list[_Repeats]:
    """Texts have the same wording if they differ in nothing but numbers, ids and punctuation."""
    found = [_Repeats(-1, len(texts))] * len(texts)
    latest: dict[bytes, int] = {}
    for place, text in enumerate(texts):
        words = text.encode().translate(_FOR_WORDS).lower().split()
        wording = b" ".join([word for word in words if word.isalpha()])
        if wording in latest:
            before = latest[wording]
            found[before], found[place] = _Repeats(found[before].before, place), _Repeats(before, len(texts))
        latest[wording] = place
    return found


def _cut(text: str, kept: int) -> str | None:
    """None for a text that is short already."""
    if len(text) <= _LONGEST_KEPT:
        return None
    # In letters and as two words, or comparing would take it for an id, or the texts for close.
    digest = sha256(text.encode()).hexdigest()[:10].translate(_AS_LETTERS)
    return f"{text[:kept]} … {digest[:5]} {digest[5:]}"


def _json(*values: object) -> bytes:
    """A step with these values, in the order of its fields."""
    given = {key: value for key, value in zip(_STEP_KEYS, values, strict=True) if value is not None}
    return to_json(given, inf_nan_mode="null")
