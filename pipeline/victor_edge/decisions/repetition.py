"""How an agent's steps repeat each other. A small model cannot compare strings, so we do."""

import re
from enum import IntEnum
from functools import cached_property
from itertools import takewhile
from operator import eq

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
_LONGEST_QUERY = 30
"""Words. A longer call is no rewording of another."""
_GRAM_BYTES, _SHARED_GRAMS = 4, 0.2


class Match(IntEnum):
    """How nearly two calls, or two results, are the same."""

    DIFFERENT = 0
    CLOSE = 1
    """They share most of their words, or one call rewords the other."""
    RENUMBERED = 2
    """They differ only in numbers and ids or, for results, in words that echo their calls or say "nothing"."""
    SAME = 3
    """Results may still differ in clocks and request ids. Calls may not: ids and dates tell them apart."""


class Fingerprint:
    """A call or a result, ready to be compared."""

    def __init__(self, text: str, echoed: frozenset[str] = frozenset()) -> None:
        self._text = ends(text, COMPARED_CHARS, COMPARED_CHARS).lower()
        self.words = _WORD.findall(self._text)
        self.vocabulary = frozenset(self.words)
        self._wording = list(filter(str.isalpha, self.words))
        self._echoed = echoed

    @cached_property
    def without_clocks(self) -> list[str]:
        return _WORD.findall(_CLOCKS_AND_IDS.sub(" ", self._text))

    def match(self, other: "Fingerprint") -> Match:
        if self.words == other.words:
            return Match.SAME
        if self._wording == other._wording or self._differs_by_echo(other):
            return Match.RENUMBERED
        shared = len(self.vocabulary & other.vocabulary)
        either = len(self.vocabulary) + len(other.vocabulary) - shared
        return Match.CLOSE if shared >= _CLOSE * either else Match.DIFFERENT

    def differences(self, other: "Fingerprint") -> tuple[list[str], list[str]]:
        """The words that are left of each, without the start and the end that both share."""
        start = _shared_start(self.words, other.words)
        own, theirs = self.words[start:], other.words[start:]
        end = _shared_start(own[::-1], theirs[::-1])
        return own[: len(own) - end], theirs[: len(theirs) - end]

    def rewords(self, other: "Fingerprint") -> bool:
        """In a batch, the part that changes is new each time. In a rewording, it is added, moved or respelt."""
        if max(len(self.words), len(other.words)) > _LONGEST_QUERY:
            return False
        own, theirs = self.differences(other)
        if not (own and theirs):
            return bool(self.words and other.words)
        fewer, more = sorted([_grams(own), _grams(theirs)], key=len)
        return len(fewer & more) > _SHARED_GRAMS * len(fewer)

    def _differs_by_echo(self, other: "Fingerprint") -> bool:
        for one, another in (self, other), (other, self):
            for word in one._wording:
                if word not in another.vocabulary and word not in one._echoed and word not in another._echoed:
                    return False
        echoed = self._echoed | other._echoed
        return bool(echoed and (self.vocabulary & other.vocabulary) - echoed)


class Repetition:
    """Compares steps by their places, oldest first. Counts are of the steps before the one asked about."""

    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self.last = len(steps) - 1
        self.argument_texts = [step.argument_text() for step in steps]
        self._calls = [Fingerprint(_call_text(*pair)) for pair in zip(steps, self.argument_texts, strict=True)]
        self._results = [
            Fingerprint(step.result or "", call.vocabulary) for step, call in zip(steps, self._calls, strict=True)
        ]
        self.found_nothing = [step.found_nothing() for step in steps]
        self._matches: dict[tuple[int, int], tuple[Match, Match]] = {}

    def match(self, earlier: int, later: int) -> tuple[Match, Match]:
        """How nearly the calls are the same, and how nearly their results."""
        if (earlier, later) not in self._matches:
            calls = self._match_calls(earlier, later)
            # Some logs hold no results. Only the same call may be taken to have got the same one.
            is_unknown = calls != Match.SAME and self.steps[later].result is None
            results = Match.DIFFERENT if is_unknown else self._match_results(earlier, later)
            self._matches[earlier, later] = calls, results
        return self._matches[earlier, later]

    def earlier(self, place: int, reach: int) -> list[tuple[Match, Match]]:
        """The matches of a step with up to `reach` steps before it."""
        return [self.match(before, place) for before in range(max(0, place - reach), place)]

    def difference(self, place: int) -> str:
        """What an earlier call has in place of the last call's words."""
        return " ".join(self._calls[place].differences(self._calls[self.last])[0])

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
        first, second = self._calls[earlier], self._calls[later]
        match = first.match(second)
        return Match.CLOSE if match == Match.DIFFERENT and first.rewords(second) else match

    def _match_results(self, earlier: int, later: int) -> Match:
        first, second = self._results[earlier], self._results[later]
        match = first.match(second)
        if match == Match.RENUMBERED and first.without_clocks == second.without_clocks:
            return Match.SAME
        if match < Match.RENUMBERED and self.found_nothing[earlier] and self.found_nothing[later]:
            return Match.RENUMBERED
        return match


def _call_text(step: Step, argument_text: str) -> str:
    """What a step is compared by: its arguments without nonces or, if it calls nothing, what it says."""
    if not step.tool:
        return step.text or ""
    if isinstance(step.arguments, dict) and any(_NONCE.match(str(key)) for key in step.arguments):
        lasting = {key: value for key, value in step.arguments.items() if not _NONCE.match(str(key))}
        return step.model_copy(update={"arguments": lasting or step.arguments}).argument_text()
    return argument_text


def _shared_start(first: list[str], second: list[str]) -> int:
    return len(list(takewhile(bool, map(eq, first, second))))


def _grams(words: list[str]) -> set[bytes]:
    """Of bytes, so that one length suits letters and ideographs alike."""
    text = "".join(filter(str.isalpha, words)).encode()
    return {text[start : start + _GRAM_BYTES] for start in range(len(text) - _GRAM_BYTES + 1)}
