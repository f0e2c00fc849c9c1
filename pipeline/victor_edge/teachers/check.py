"""Scoring a teacher against the student on labelled examples, before it is paid for the rest."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import NamedTuple

from victor_edge.decisions.base import Decision, Probabilities
from victor_edge.files import InputError
from victor_edge.files.examples import Example, read_examples

CHECK_EXAMPLES = Path(__file__).with_name("check_examples.jsonl")
"""Model-written, with every label about equally often. No model may be trained on them."""
GOLD = "gold"
"""The `origin` of a label that a person gave to a moment drawn at random."""

_HUMAN_ORIGINS = (None, GOLD, "correction", "human", "manual")
_ENOUGH_OWN = 20
_MOST_OWN = 60
_LEAST_PAIRS = 10
_TOLERANCE = 0.05
_Z_99 = 2.33


class PoorTeacher(InputError):
    """The teacher is worse than the student."""


class Pair(NamedTuple):
    """How right teacher and student were about one example, from 0 to 1."""

    example: Example
    teacher: float
    student: float


class Comparison(NamedTuple):
    teacher: float
    student: float
    moments: int
    worse: bool

    def __str__(self) -> str:
        return f"teacher {self.teacher:.0%}, student {self.student:.0%} on {self.moments} moments"


def check_examples(own: Iterable[Example], decisions: Collection[Decision], with_shipped: bool) -> list[Example]:
    """For each decision, the user's own labels if they are enough, and ours unless enough of those are a fair sample.

    Corrections are no fair sample: they are the student's mistakes, on which any teacher looks good.
    """
    labelled = [example for example in own if example.origin in _HUMAN_ORIGINS and _is_scorable(example)]
    chosen = []
    for decision in decisions:
        found = {example.moment_key(): example for example in labelled if example.decision is decision}
        if len(found) >= _ENOUGH_OWN:
            # By hash, so that the same ones are asked about, and cached, as the labels grow.
            keys = sorted(found, key=lambda key: (found[key].is_correction, key))
            chosen += [found[key] for key in keys[:_MOST_OWN]]
    fair = Counter(example.decision for example in chosen if not example.is_correction)
    wanting = {decision for decision in decisions if with_shipped and fair[decision] < _ENOUGH_OWN}
    shipped = read_examples([CHECK_EXAMPLES]) if wanting else ()
    return chosen + [example for example in shipped if example.decision in wanting]


def score(example: Example, probabilities: Probabilities) -> float | None:
    """The share of the headline's questions that are answered as labelled. None if they are not answered."""
    decision = example.decision
    if decision.questions[0].name not in probabilities:
        return None
    given = decision.labels(decision.read(probabilities).model_dump())
    return fmean(given[question.name] == example.labels[question.name] for question in decision.headline_questions)


def judge(teacher_name: str, pairs: Sequence[Pair]) -> str:
    """A line on how the teacher did. Raises PoorTeacher if it is worse overall, or on any one decision."""
    if len(pairs) < _LEAST_PAIRS:
        return "too few labelled examples were answered by both teacher and student"
    fair = [pair for pair in pairs if not pair.example.is_correction]
    corrected = [pair for pair in pairs if pair.example.is_correction]
    groups = {"all decisions": fair, "your corrections": corrected}
    for pair in fair:
        groups.setdefault(pair.example.decision.name, []).append(pair)
    comparisons = {name: _compare(group) for name, group in groups.items() if group}
    worse = [f"  {name}: {comparison}" for name, comparison in comparisons.items() if comparison.worse]
    if worse:
        advice = "Choose a better teacher, name only the other decisions with --decision, or skip this with --no-check."
        heading = f"{teacher_name} is worse than the student on labelled examples, so nothing was labelled:"
        raise PoorTeacher("\n".join([heading, *worse, advice]))
    overall = [f"{name}: {comparisons[name]}" for name in ("all decisions", "your corrections") if name in comparisons]
    return "not shown to be worse; " + "; ".join(overall).removeprefix("all decisions: ")


def _is_scorable(example: Example) -> bool:
    questions = example.decision.headline_questions
    has_headline = bool(questions) and questions[0].name in example.labels
    return has_headline and not example.probabilities and not example.decision.exact(example.context)


def _compare(pairs: Sequence[Pair]) -> Comparison:
    """Worse means 99% sure to be over five points behind: a dozen comparisons must seldom stop a good teacher.

    Answers about one moment are right or wrong together, so moments are what is counted.
    """
    by_moment: dict[str, list[Pair]] = {}
    for pair in pairs:
        by_moment.setdefault(pair.example.moment_key(), []).append(pair)
    teacher = [fmean(pair.teacher for pair in group) for group in by_moment.values()]
    student = [fmean(pair.student for pair in group) for group in by_moment.values()]
    gaps = [ours - theirs for ours, theirs in zip(student, teacher, strict=True)]
    worse = len(gaps) >= _LEAST_PAIRS and fmean(gaps) - _Z_99 * stdev(gaps) / math.sqrt(len(gaps)) > _TOLERANCE
    return Comparison(fmean(teacher), fmean(student), len(gaps), worse)
