"""Have a teacher label the examples that lack an output, first those that the student is least sure of."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pydantic import Field

from victor_edge.decisions import Decisions
from victor_edge.decisions.base import Labels
from victor_edge.extras import missing_extra
from victor_edge.files import InputError
from victor_edge.files.examples import Example, example_files, read_examples, write_examples
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.stages.runner import Summary
from victor_edge.teachers import Query, TeacherLabel
from victor_edge.teachers.cache import AnswerCache
from victor_edge.teachers.chat import ChatTeacher
from victor_edge.teachers.local import Gguf, LocalTeacher
from victor_edge.teachers.settings import LOCAL, TeacherSettings

T = TypeVar("T")

ORIGIN = "teacher:"
"""Starts the `origin` of every example that a teacher had a hand in."""


class DistillRecipe(TeacherSettings):
    student: str | None = None
    """The GGUF whose doubts set the order of asking. By default, the shipped model."""
    most_moments: int | None = Field(default=None, ge=1)
    """Ask about no more than these."""


def distill(recipe: DistillRecipe, decisions: Decisions, files: list[Path], out: Path) -> Summary:
    """Writes the examples that have an output, in their order. Without a teacher, nothing is sent anywhere."""
    if out.resolve() in [file.resolve() for file in example_files(files)]:
        raise InputError(f"{out}: the output is one of the inputs, whose unlabelled examples would be lost")
    examples = list(read_examples(files, decisions))
    summary: Summary = {"examples": len(examples)}
    if recipe.teacher:
        summary |= _label(recipe, examples, decisions)
    kept = [example for example in examples if example.output or example.probabilities or example.rejected]
    write_examples(out, kept)
    return summary | {"written": len(kept), "left out, unlabelled": len(examples) - len(kept)}


def estimate(recipe: DistillRecipe, decisions: Decisions, files: list[Path]) -> Summary:
    """What `distill` would ask and cost. Needs no key, and sends nothing."""
    examples = list(read_examples(files, decisions))
    if not recipe.teacher:
        return {"examples": len(examples), "requests": 0}
    queries = [query for query, _ in _plan(recipe, examples, decisions, ordered=False)]
    with closing(AnswerCache(recipe.cache_file)) as answers:
        return {"examples": len(examples), "moments": len(queries)} | _teacher(recipe, answers).estimate(queries)


def _label(recipe: DistillRecipe, examples: list[Example], decisions: Decisions) -> Summary:
    """Fills `examples` in place."""
    counts: Counter[str] = Counter()
    for place, example in enumerate(examples):
        if _is_open(example) and (exact := example.decision.exact(example.context)):
            examples[place] = _filled(
                example, TeacherLabel(example.decision.probabilities_of(exact), soft=False), "rule"
            )
    with closing(AnswerCache(recipe.cache_file)) as answers:
        teacher = _teacher(recipe, answers)
        plan = _plan(recipe, examples, decisions, ordered=recipe.kind != LOCAL)
        with closing(teacher.teach([query for query, _ in plan])) as teacher_labels:
            for teacher_label, (_, places) in zip(
                _progress(teacher_labels, teacher.name, len(plan)), plan, strict=True
            ):
                for place in places:
                    if teacher_label and examples[place].decision.questions[0].name in teacher_label.probabilities:
                        counts["disputed"] += _disputes(teacher_label, examples[place])
                        counts["labelled"] += 1
                        examples[place] = _filled(examples[place], teacher_label, ORIGIN + teacher.name)
    return {"teacher": teacher.name, "moments": len(plan), **+counts, **teacher.summary()}


def _teacher(recipe: DistillRecipe, answers: AnswerCache) -> ChatTeacher | LocalTeacher:
    return LocalTeacher(recipe.model, recipe.threads, answers) if recipe.kind == LOCAL else ChatTeacher(recipe, answers)


def _plan(
    recipe: DistillRecipe, examples: Sequence[Example], decisions: Decisions, ordered: bool
) -> list[tuple[Query, list[int]]]:
    """One query for each moment, with the places of the examples that wait for it."""
    moments: dict[object, list[int]] = {}
    for place, example in enumerate(examples):
        if _is_open(example) and not example.decision.exact(example.context):
            moments.setdefault((example.decision.moment, repr(example.context)), []).append(place)
    plan = []
    for places in moments.values():
        asked = {examples[place].decision for place in places}
        plan.append((Query([d for d in decisions if d in asked], examples[places[0]].context), places))
    if len(plan) > 1 and (ordered or recipe.most_moments) and (recipe.student or SHIPPED.is_file()):
        with closing(Gguf(recipe.student, "fast", recipe.threads)) as student:
            certainty = {places[0]: student.certainty(query) for query, places in _progress(plan, "student", len(plan))}
        plan.sort(key=lambda item: certainty[item[1][0]])
    return plan[: recipe.most_moments]


def _is_open(example: Example) -> bool:
    """A correction is the user's word alone, however little it says."""
    known = {*example.labels, *(example.probabilities or ())}
    return not example.is_correction and any(question.name not in known for question in example.decision.questions)


def _taught(teacher_label: TeacherLabel, example: Example) -> Labels:
    return example.decision.labels(example.decision.read(teacher_label.probabilities).model_dump())


def _disputes(teacher_label: TeacherLabel, example: Example) -> bool:
    return not example.labels.items() <= _taught(teacher_label, example).items()


def _filled(example: Example, teacher_label: TeacherLabel, origin: str) -> Example:
    """What the example already held stands, whatever the teacher says."""
    decision, proven, taught = example.decision, example.labels, _taught(teacher_label, example)
    if decision.tie and proven.get(decision.headline) not in (None, taught[decision.headline]):
        del taught[decision.tie.field]
    probabilities = {
        name: _rounded(teacher_label.probabilities[name])
        for name in taught
        if teacher_label.soft and name not in proven
    }
    return replace(
        example,
        output=decision.output(taught | proven),
        probabilities=probabilities | dict(example.probabilities or {}) or None,
        # The reasons for a wrong answer would teach the wrong thing.
        rationale=example.rationale or (None if _disputes(teacher_label, example) else teacher_label.rationale),
        origin=f"{origin}+{example.origin}" if proven and example.origin else origin,
    )


def _rounded(chances: Mapping[str, float]) -> dict[str, float]:
    return {label: round(chance, 4) for label, chance in chances.items() if round(chance, 4)}


def _progress(items: Iterable[T], name: str, total: int) -> Iterable[T]:
    try:
        from tqdm import tqdm
    except ModuleNotFoundError as error:
        raise InputError(missing_extra(error, "teachers")) from None
    return tqdm(items, name, total, leave=False, unit=" moments", disable=None)
