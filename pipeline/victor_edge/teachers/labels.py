"""Which examples wait for a teacher, and how its label is written into them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from victor_edge.decisions import Decisions
from victor_edge.decisions.base import Labels, Probabilities
from victor_edge.files.examples import Example, parse_example
from victor_edge.files.lines import read_objects
from victor_edge.files.outputs import has_content
from victor_edge.teachers import Query, TeacherLabel

ORIGIN = "teacher:"
"""Starts the `origin` of every example that a teacher had a hand in."""


class Batch(NamedTuple):
    """The query about one moment, and the examples that it answers."""

    query: Query
    places: list[int]


def by_moment(examples: Iterable[tuple[int, Example]], decisions: Decisions) -> list[Batch]:
    """One batch for each moment of the numbered examples."""
    moments: dict[object, dict[int, Example]] = {}
    for place, example in examples:
        moments.setdefault((example.decision.moment, repr(example.context)), {})[place] = example
    batches = []
    for found in moments.values():
        asked = {example.decision for example in found.values()}
        context = next(iter(found.values())).context
        batches.append(Batch(Query([d for d in decisions if d in asked], context), list(found)))
    return batches


def is_open(example: Example) -> bool:
    """Whether a field is unknown. A correction is the user's word alone, however little it says."""
    known = {*example.labels, *(example.probabilities or ())}
    return not example.is_correction and any(question.name not in known for question in example.decision.questions)


def take_over(path: Path, examples: list[Example], decisions: Decisions) -> int:
    """Replaces open examples by their labelled lines in an earlier output, and says how many there were."""
    earlier = {}
    for _, line in read_objects(path) if has_content(path) else ():
        with suppress(ValueError):  # It may belong to a decision that this run does not declare.
            example = parse_example(line, decisions)
            earlier[example.identity] = example
    taken = 0
    for place, example in enumerate(examples):
        labelled = earlier.get(example.identity)
        if labelled and is_open(example) and not is_open(labelled):
            examples[place] = labelled
            taken += 1
    return taken


def settle_by_rule(examples: list[Example]) -> None:
    """Fills in the open examples whose answer needs no model."""
    for place, example in enumerate(examples):
        exact = is_open(example) and example.decision.exact(example.context)
        if exact:
            label = TeacherLabel(example.decision.probabilities_of(exact), soft=False)
            examples[place] = filled(example, label, "rule")


def disputes(teacher_label: TeacherLabel, example: Example) -> bool:
    return not example.labels.items() <= _likeliest(teacher_label.probabilities, example).items()


def filled(example: Example, teacher_label: TeacherLabel, origin: str) -> Example:
    """The example with its unknown fields from the teacher. What it held already stands."""
    decision, known = example.decision, example.labels
    taught = _likeliest(teacher_label.probabilities, example)
    if decision.tie and known.get(decision.headline) not in (None, taught[decision.headline]):
        del taught[decision.tie.field]
    soft = taught.keys() - known.keys() if teacher_label.soft else set()
    probabilities = {name: _rounded(teacher_label.probabilities[name]) for name in taught if name in soft}
    return replace(
        example,
        output=decision.output(taught | known),
        probabilities=probabilities | dict(example.probabilities or {}) or None,
        # The reasons for a wrong answer would teach the wrong thing.
        rationale=example.rationale or (None if disputes(teacher_label, example) else teacher_label.rationale),
        origin=f"{origin}+{example.origin}" if known and example.origin else origin,
    )


def _likeliest(probabilities: Probabilities, example: Example) -> Labels:
    return example.decision.labels(example.decision.read(probabilities).model_dump())


def _rounded(probabilities: Mapping[str, float]) -> dict[str, float]:
    return {label: round(p, 4) for label, p in probabilities.items() if round(p, 4)}
