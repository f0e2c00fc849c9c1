"""How good a set of answers is."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any, NamedTuple

from pydantic import BaseModel

from victor_edge.decisions.base import Decision

_CALIBRATION_BINS = 10


class Mark(NamedTuple):
    """A decision's headline field, as it should be and as it was given."""

    decision: Decision
    wanted: Any
    given: Any
    confidence: float

    @property
    def is_set(self) -> bool:
        return isinstance(self.wanted, list)

    @property
    def right(self) -> bool:
        return _members(self.wanted) == _members(self.given)


class LabelScore(BaseModel):
    examples: int
    recall: float
    f1: float


class DecisionScore(BaseModel):
    examples: int
    score: float
    """Accuracy, or micro F1 for a set."""
    macro_f1: float
    labels: dict[str, LabelScore]
    confusion: dict[str, dict[str, int]]
    """By wanted label, how often each was given. Empty for a set."""


class Bin(BaseModel):
    answers: int
    confidence: float
    accuracy: float


def by_decision(marks: Iterable[Mark]) -> dict[str, list[Mark]]:
    grouped = defaultdict(list)
    for mark in marks:
        grouped[mark.decision.name].append(mark)
    return dict(sorted(grouped.items()))


def overlap(mark: Mark) -> tuple[int, int]:
    """Summed over marks, the ratio of these is micro F1; for single labels that is accuracy."""
    wanted, given = _members(mark.wanted), _members(mark.given)
    return 2 * len(wanted & given), len(wanted) + len(given)


def score(marks: list[Mark]) -> float:
    shared, total = map(sum, zip(*map(overlap, marks), strict=True))
    return shared / total if total else 1.0


def mean_score(marks: Iterable[Mark]) -> float:
    """Each decision counts the same."""
    return fmean(map(score, by_decision(marks).values()))


def score_decision(marks: list[Mark]) -> DecisionScore:
    wanted = Counter(label for mark in marks for label in _members(mark.wanted))
    given = Counter(label for mark in marks for label in _members(mark.given))
    hit = Counter(label for mark in marks for label in _members(mark.wanted) & _members(mark.given))
    labels = {
        label: LabelScore(examples=n, recall=hit[label] / n, f1=2 * hit[label] / (n + given[label]))
        for label, n in sorted(wanted.items())
    }
    confusion: dict[str, dict[str, int]] = defaultdict(Counter)
    for mark in marks:
        if not mark.is_set:
            confusion[_name(mark.wanted)][_name(mark.given)] += 1
    macro_f1 = fmean([label.f1 for label in labels.values()] or [1.0])
    return DecisionScore(examples=len(marks), score=score(marks), macro_f1=macro_f1, labels=labels, confusion=confusion)


def reliability(marks: Iterable[Mark]) -> list[Bin]:
    """Sets are left out: their confidence is a mean over members, not a chance of being right."""
    bins = defaultdict(list)
    for mark in marks:
        if not mark.is_set:
            bins[min(int(mark.confidence * _CALIBRATION_BINS), _CALIBRATION_BINS - 1)].append(mark)
    return [
        Bin(answers=len(found), confidence=fmean(m.confidence for m in found), accuracy=fmean(m.right for m in found))
        for _, found in sorted(bins.items())
    ]


def calibration_error(bins: list[Bin]) -> float:
    return sum(b.answers * abs(b.confidence - b.accuracy) for b in bins) / max(1, sum(b.answers for b in bins))


def _name(label: object) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def _members(value: object) -> set[str]:
    return set(map(_name, value if isinstance(value, list) else [value]))
