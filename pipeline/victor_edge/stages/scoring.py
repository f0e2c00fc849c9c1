"""How good a set of answers is."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from victor_edge.decisions.base import Decision

_CALIBRATION_BINS = 10
_RESAMPLES = 1000
ENOUGH_GROUPS = 5
"""Fewer can all gain, or all lose, by luck more often than a 95% interval allows."""


class Mark(NamedTuple):
    """A decision's headline field, as it should be and as it was given."""

    decision: Decision
    wanted: Any
    given: Any
    confidence: float
    group: str | None = None
    """The conversation or author. Answers within one are right or wrong together, so intervals resample groups."""

    @property
    def is_set(self) -> bool:
        return isinstance(self.wanted, list)

    @property
    def right(self) -> bool:
        return agree(self.wanted, self.given)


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
    """With `low`, a 95% interval from a paired bootstrap over groups, or over examples where groups are too few."""
    groups: int = 0


def agree(wanted: object, given: object) -> bool:
    """Whether two values of a field are the same label, or the same set of labels."""
    return _members(wanted) == _members(given)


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
    """Labels that no example has are left out of the macro F1."""
    labels = _score_labels(marks)
    return DecisionScore(
        examples=len(marks),
        score=score(marks),
        macro_f1=fmean(label.f1 for label in labels.values()) if labels else 1.0,
        labels=labels,
        confusion={} if marks[0].is_set else _confusion(marks),
    )


def _score_labels(marks: list[Mark]) -> dict[str, LabelScore]:
    wanted = [_members(mark.wanted) for mark in marks]
    given = [_members(mark.given) for mark in marks]
    labels = {}
    for label in sorted(set().union(*wanted)):
        is_wanted = [label in members for members in wanted]
        is_given = [label in members for members in given]
        _, recall, f1, _ = precision_recall_fscore_support(is_wanted, is_given, average="binary", zero_division=0)
        labels[label] = LabelScore(examples=sum(is_wanted), recall=recall, f1=f1)
    return labels


def _confusion(marks: list[Mark]) -> dict[str, dict[str, int]]:
    wanted = [_name(mark.wanted) for mark in marks]
    given = [_name(mark.given) for mark in marks]
    labels = marks[0].decision.headline_questions[0].labels
    confusion: dict[str, dict[str, int]] = defaultdict(dict)
    for (row, column), count in np.ndenumerate(confusion_matrix(wanted, given, labels=labels)):
        if count:
            confusion[labels[row]][labels[column]] = int(count)
    return confusion


def changes(before: list[Mark], after: list[Mark]) -> dict[str, Change]:
    """For each decision and for their `mean`, from two models' marks on the same examples."""
    earlier = by_decision(before)
    found = {name: _change(earlier[name], marks) for name, marks in by_decision(after).items()}
    return found | {"mean": _change(before, after)} if after else {}


def _change(before: list[Mark], after: list[Mark]) -> Change:
    groups = [mark.group or f"example {number}" for number, mark in enumerate(after)]
    distinct = len(set(groups))
    units = np.unique(groups, return_inverse=True)[1] if distinct >= ENOUGH_GROUPS else np.arange(len(after))
    size = units.max() + 1
    draws = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), _RESAMPLES)
    gains = _resampled_scores(after, units, draws) - _resampled_scores(before, units, draws)
    low, high = np.percentile(gains, [2.5, 97.5])
    start = mean_score(before)
    return Change(before=start, change=mean_score(after) - start, low=low, high=high, groups=distinct)


def _resampled_scores(marks: list[Mark], units: NDArray, draws: NDArray) -> NDArray:
    """The mean score in each row of `draws`, which says how often each unit is drawn. `units` has each mark's unit."""
    decisions = np.unique([mark.decision.name for mark in marks], return_inverse=True)[1]
    counts = np.zeros((draws.shape[1], decisions.max() + 1, 3))
    np.add.at(counts, (units, decisions), [(*overlap(mark), 1) for mark in marks])
    shared, total, examples = np.tensordot(draws, counts, axes=1).transpose(2, 0, 1)
    scores = np.where(total > 0, shared / np.maximum(total, 1), 1)
    return np.mean(scores, axis=1, where=examples > 0)


def reliability(marks: Iterable[Mark]) -> list[Bin]:
    """Sets are left out: their confidence is a mean over members, not the probability of being right."""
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
