"""Have a teacher label the examples that lack an output, first those that the student is least sure of."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from victor_edge.decisions import Decisions
from victor_edge.decisions.base import Probabilities
from victor_edge.decisions.names import as_list
from victor_edge.extras import missing_extra
from victor_edge.files import InputError
from victor_edge.files.examples import (
    Example,
    check_examples_output,
    example_files,
    merge_examples,
    read_examples,
    write_examples,
)
from victor_edge.files.outputs import has_content
from victor_edge.llm.excerpt import show
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.runtime.settings import Effort
from victor_edge.stages.runner import Summary
from victor_edge.teachers import Query, Teacher, TeacherLabel
from victor_edge.teachers.cache import AnswerCache
from victor_edge.teachers.chat import ChatTeacher, teacher_prompt
from victor_edge.teachers.check import Pair, check_examples, judge, score
from victor_edge.teachers.labels import ORIGIN, Batch, by_moment, disputes, filled, is_open, settle_by_rule, take_over
from victor_edge.teachers.local import Gguf, LocalTeacher
from victor_edge.teachers.settings import LOCAL, TeacherSettings

T = TypeVar("T")

_LEAST_CHECKED_MOMENTS = 25
"""A smaller job costs less than our check examples would, and is better read by eye."""


class DistillRecipe(TeacherSettings):
    student: str | None = None
    """The GGUF whose doubts set the order of asking, and which the teacher must match. By default the shipped one."""
    most_moments: int | None = Field(default=None, ge=1)
    """Ask about no more than these."""
    decisions: Annotated[list[str], BeforeValidator(as_list)] = Field(default_factory=list)
    """Ask about only these. By default, all."""
    check: bool = True
    """Whether to score the teacher first, and stop if it is worse than the student."""
    gold: Annotated[list[Annotated[Path, AfterValidator(Path.expanduser)]], BeforeValidator(as_list)] = Field(
        default_factory=list
    )
    """Files of your own labels for that check. They are not written to the output."""


def distill(
    recipe: DistillRecipe, decisions: Decisions, files: list[Path], out: Path, overwrite: bool = False
) -> Summary:
    """Adds the examples that have an output to `out`, in their order. Without a teacher, nothing is sent anywhere."""
    if out.resolve() in [file.resolve() for file in example_files([*files, *recipe.gold])]:
        raise InputError(f"{out}: the output is one of the inputs; give it a name of its own")
    check_examples_output(out)
    examples = list(read_examples(files, decisions))
    summary: Summary = {"examples": len(examples)}
    taken_over = 0 if overwrite else take_over(out, examples, decisions)
    if taken_over:
        summary["labelled before"] = f"{taken_over}, kept as they are; --overwrite labels them afresh"
    if recipe.teacher:
        summary |= _label(recipe, examples, decisions)
    kept = [example for example in examples if example.output or example.probabilities or example.rejected]
    summary |= {"written": len(kept), "left out, unlabelled": len(examples) - len(kept)}
    if not overwrite:
        return summary | {"in the output": merge_examples(out, kept, decisions)}
    if not kept and has_content(out):
        raise InputError(f"{out}: no example is labelled, so the file is left as it was")
    write_examples(out, kept)
    return summary


def estimate(recipe: DistillRecipe, decisions: Decisions, files: list[Path], out: Path | None = None) -> Summary:
    """What `distill` would ask and cost. Needs no key, and sends nothing."""
    examples = list(read_examples(files, decisions))
    if not recipe.teacher:
        return {"examples": len(examples), "requests": 0}
    if out:
        check_examples_output(out)
        take_over(out, examples, decisions)
    # The student may be on the Hub, so it is not asked for the order.
    plan = _plan(recipe, examples, decisions)[: recipe.most_moments]
    check = by_moment(enumerate(_check_set(recipe, examples, plan, decisions)), decisions)
    with closing(AnswerCache(recipe.cache_file)) as answers:
        costs = _teacher(recipe, answers).estimate(_queries(check), _queries(plan))
    return {"examples": len(examples), "moments": len(plan), "moments in the check": len(check)} | costs


def prompts(recipe: DistillRecipe, decisions: Decisions, files: list[Path]) -> list[tuple[str, str]]:
    """The instructions and the record that a chat teacher would be sent, for the first moment of each kind."""
    first: dict[object, Query] = {}
    for query in _queries(_plan(recipe, list(read_examples(files, decisions)), decisions)):
        first.setdefault(query.decisions[0].moment, query)
    return [(teacher_prompt(tuple(query.decisions)).system, show(query.context)) for query in first.values()]


def _label(recipe: DistillRecipe, examples: list[Example], decisions: Decisions) -> Summary:
    """Fills `examples` in place."""
    plan = _plan(recipe, examples, decisions)
    wants_order = len(plan) > 1 and (recipe.kind != LOCAL or recipe.most_moments)
    students = _ask_student(recipe, "fast", _queries(plan)) if wants_order else [{}] * len(plan)
    ranked = sorted(zip(plan, students, strict=True), key=lambda item: _certainty(item[0].query, item[1]))
    ranked = ranked[: recipe.most_moments]
    plan = [batch for batch, _ in ranked]
    counts: Counter[str] = Counter()
    agreements = []
    with closing(AnswerCache(recipe.cache_file)) as answers:
        teacher = _teacher(recipe, answers)
        verdict = _check(recipe, teacher, _check_set(recipe, examples, plan, decisions), decisions)
        for (batch, student), label in zip(ranked, _ask_teacher(teacher, _queries(plan)), strict=True):
            for place in batch.places:
                if label and examples[place].decision.questions[0].name in label.probabilities:
                    counts["labelled"] += 1
                    counts["disputed"] += disputes(label, examples[place])
                    examples[place] = filled(examples[place], label, ORIGIN + teacher.name)
                    agreements.append(score(examples[place], student))
    settle_by_rule(examples)
    summary: Summary = {"teacher": teacher.name, "check": verdict, "moments": len(plan), **+counts}
    scored = [agreement for agreement in agreements if agreement is not None]
    if scored:
        summary["student's agreement with the teacher"] = f"{fmean(scored):.0%}"
    return summary | teacher.summary()


def _plan(recipe: DistillRecipe, examples: Sequence[Example], decisions: Decisions) -> list[Batch]:
    try:
        wanted = {decisions[name] for name in recipe.decisions} or set(decisions)
    except ValueError as error:
        raise InputError(str(error)) from None
    waiting = [
        (place, example)
        for place, example in enumerate(examples)
        if example.decision in wanted and is_open(example) and not example.decision.exact(example.context)
    ]
    return by_moment(waiting, decisions)


def _check_set(
    recipe: DistillRecipe, examples: Sequence[Example], plan: Sequence[Batch], decisions: Decisions
) -> list[Example]:
    student = Path(recipe.student).expanduser() if recipe.student else SHIPPED
    if not recipe.check or recipe.teacher_file == student:
        return []
    asked = {decision for batch in plan for decision in batch.query.decisions}
    own = [*read_examples(recipe.gold, decisions), *examples]
    return check_examples(own, [d for d in decisions if d in asked], len(plan) >= _LEAST_CHECKED_MOMENTS)


def _check(recipe: DistillRecipe, teacher: Teacher, labelled: list[Example], decisions: Decisions) -> str:
    """A line on how the teacher did. Raises PoorTeacher."""
    batches = by_moment(enumerate(labelled), decisions)
    if not batches:
        return "skipped" if not recipe.check else "skipped: too few moments or labels, or the teacher is the student"
    students = _ask_student(recipe, "accurate", _queries(batches))
    pairs = []
    for batch, student, label in zip(batches, students, _ask_teacher(teacher, _queries(batches)), strict=True):
        for example in (labelled[place] for place in batch.places):
            theirs, ours = score(example, label.probabilities if label else {}), score(example, student)
            if theirs is not None and ours is not None:
                pairs.append(Pair(example, theirs, ours))
    return judge(teacher.name, pairs)


def _teacher(recipe: DistillRecipe, answers: AnswerCache) -> Teacher:
    return LocalTeacher(recipe, answers) if recipe.kind == LOCAL else ChatTeacher(recipe, answers)


def _ask_teacher(teacher: Teacher, queries: list[Query]) -> list[TeacherLabel | None]:
    with closing(teacher.teach(queries)) as labels:
        return list(_progress(labels, teacher.name, len(queries)))


def _ask_student(recipe: DistillRecipe, effort: Effort, queries: list[Query]) -> list[Probabilities]:
    if not (recipe.student or SHIPPED.is_file()):
        return [{}] * len(queries)
    with closing(Gguf(recipe.student, effort, recipe.threads)) as student:
        return list(_progress(student.predict(queries), "student", len(queries)))


def _certainty(query: Query, probabilities: Probabilities) -> float:
    """The confidence in the least certain of the decisions; zero if the student cannot make one of them."""
    return min(d.confidence(probabilities) if d.questions[0].name in probabilities else 0.0 for d in query.decisions)


def _queries(batches: Iterable[Batch]) -> list[Query]:
    return [batch.query for batch in batches]


def _progress(items: Iterable[T], name: str, total: int) -> Iterable[T]:
    try:
        from tqdm import tqdm
    except ModuleNotFoundError as error:
        raise InputError(missing_extra(error, "teachers")) from None
    return tqdm(items, name, total, leave=False, unit=" moments", disable=None)
