"""How an agent's steps repeat each other. A small model cannot compare strings, so we do."""

import re
from enum import IntEnum
from functools import cached_property

from victor_edge.decisions.history import COMPARED_CHARS, Step
from victor_edge.decisions.text import ends

LONGEST_CYCLE = 5

# Other scripts are split from digits, since some have no spaces.
_WORD = re.compile(r"[a-z\d]+|[^\W_a-z\d]+")
_CLOCKS_AND_IDS = re.compile(
    r"\d{4}-\d\d-\d\d[t ](?=\d\d:)|\d\d?:\d\d:\d\d(?:[.,]\d+)?|\b\d+(?:\.\d+)? ?(?:ms|s|sec|seconds)\b"
    r"|\b(?=[a-f-]{0,12}\d)(?=[\d-]{0,12}[a-f])[0-9a-f][0-9a-f-]{5,}\b|\b(?:req|request|trace)[_-]?(?:id)?\W{0,4}\w*\d\w*"
)
# Arguments that are new at each call, whatever it does.
_NONCE = re.compile(r"idempotency|nonce|(?:trace|correlation)_?id|reasoning|thought", re.IGNORECASE)
_CLOSE = 0.75


class Match(IntEnum):
    """How nearly two calls, or two results, are the same."""

    DIFFERENT = 0
    CLOSE = 1
    """They share most of their words."""
    RENUMBERED = 2
    """They differ only in numbers and ids or, for results, in words that echo their calls."""
    SAME = 3
    """Results may still differ in clocks and request ids. Calls may not: ids and dates tell them apart."""


class Fingerprint:
    """A call or a result, ready to be compared."""

    def __init__(self, text: str, echoed: frozenset[str] = frozenset()) -> None:
        self._text = ends(text, COMPARED_CHARS, COMPARED_CHARS).lower()
        self.words = _WORD.findall(self._text)
        self.vocabulary = frozenset(self.words)
        self._echoed = echoed

    @cached_property
    def without_clocks(self) -> list[str]:
        return _WORD.findall(_CLOCKS_AND_IDS.sub(" ", self._text))

    @cached_property
    def _wording(self) -> list[str]:
        return [word for word in self.words if word.isalpha()]

    @cached_property
    def _own_wording(self) -> list[str]:
        return [word for word in self._wording if word not in self._echoed]

    def match(self, other: "Fingerprint") -> Match:
        if self.words == other.words:
            return Match.SAME
        if self._wording == other._wording or (self._own_wording and self._own_wording == other._own_wording):
            return Match.RENUMBERED
        shared = len(self.vocabulary & other.vocabulary)
        either = len(self.vocabulary) + len(other.vocabulary) - shared
        return Match.CLOSE if shared >= _CLOSE * either else Match.DIFFERENT


class Repetition:
    """Compares steps by their places, oldest first. Counts are of the steps before the one asked about."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self.last = len(steps) - 1
        self._calls = [Fingerprint(_call_text(step)) for step in steps]
        self._results = [
            Fingerprint(step.result or "", call.vocabulary) for step, call in zip(steps, self._calls, strict=True)
        ]
        self._matches: dict[tuple[int, int], tuple[Match, Match]] = {}

    def match(self, earlier: int, later: int) -> tuple[Match, Match]:
        """How nearly the calls are the same, and how nearly their results."""
        if (earlier, later) not in self._matches:
            self._matches[earlier, later] = self._match_calls(earlier, later), self._match_results(earlier, later)
        return self._matches[earlier, later]

    def earlier(self, place: int, reach: int) -> list[tuple[Match, Match]]:
        """The matches of a step with up to `reach` steps before it."""
        return [self.match(before, place) for before in range(max(0, place - reach), place)]

    def repeats(self) -> int:
        """How often the last call was made before, with the same result."""
        return self.earlier(self.last, len(self.steps)).count((Match.SAME, Match.SAME))

    def cycle(self, least_call: Match, least_result: Match) -> tuple[int, int]:
        """The length and the whole rounds of the cycle that covers most of the last steps. (0, 0) if there is none."""
        best, most_covered = (0, 0), 0
        for length in range(1, LONGEST_CYCLE + 1):
            start = self.last
            while start >= length:
                call, result = self.match(start - length, start)
                if call < least_call or result < least_result:
                    break
                start -= 1
            covered = self.last - start + length
            if covered >= 2 * length and covered > most_covered:
                best, most_covered = (length, covered // length), covered
        return best

    def stale(self) -> int:
        """How many of the last steps in a row repeat an earlier one, call and result."""
        place = self.last
        while place > 0 and (Match.SAME, Match.SAME) in self.earlier(place, len(self.steps)):
            place -= 1
        return self.last - place

    def _match_calls(self, earlier: int, later: int) -> Match:
        if self.steps[earlier].tool != self.steps[later].tool:
            return Match.DIFFERENT
        return self._calls[earlier].match(self._calls[later])

    def _match_results(self, earlier: int, later: int) -> Match:
        first, second = self._results[earlier], self._results[later]
        match = first.match(second)
        if match == Match.RENUMBERED and first.without_clocks == second.without_clocks:
            return Match.SAME
        return match


def _call_text(step: Step) -> str:
    """What a step is compared by: its arguments without nonces or, if it calls nothing, what it says."""
    if not step.tool:
        return step.text or ""
    if isinstance(step.arguments, dict) and any(_NONCE.match(str(key)) for key in step.arguments):
        lasting = {key: value for key, value in step.arguments.items() if not _NONCE.match(str(key))}
        step = step.model_copy(update={"arguments": lasting or step.arguments})
    return step.argument_text()
