"""How good a set of answers is."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from victor_edge.decisions.base import Decision

_CALIBRATION_BINS = 10
_RESAMPLES = 1000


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


class Change(BaseModel):
    before: float
    change: float
    low: float
    high: float
    """With `low`, a 95% interval from a paired bootstrap."""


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


def changes(before: list[Mark], after: list[Mark]) -> dict[str, Change]:
    """From two models' marks on the same examples."""
    generator, earlier, draws = np.random.default_rng(0), by_decision(before), {}
    for name, marks in by_decision(after).items():
        counts = np.array([[overlap(mark) for mark in side] for side in (earlier[name], marks)])
        totals = [counts[:, generator.integers(len(marks), size=len(marks))].sum(axis=1) for _ in range(_RESAMPLES)]
        # The first row is the sample itself.
        shared, sizes = np.array([counts.sum(axis=1), *totals]).transpose(2, 0, 1)
        draws[name] = shared / np.maximum(sizes, 1)
    if draws:
        draws["mean"] = np.mean(list(draws.values()), axis=0)
    found = {}
    for name, scores in draws.items():
        gains = scores[:, 1] - scores[:, 0]
        low, high = np.percentile(gains[1:], [2.5, 97.5])
        found[name] = Change(before=scores[0, 0], change=gains[0], low=low, high=high)
    return found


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
