"""What a decision is made of. The model sees each one as a few multiple-choice questions about a moment."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple, get_args, get_origin

from pydantic import BaseModel, ConfigDict

from victor_edge.decisions.names import fold, resolve
from victor_edge.decisions.text import Passage

Output = dict[str, Any]
"""An answer's fields, or some of them."""
Labels = dict[str, str]
"""The label chosen for each question."""
Probabilities = Mapping[str, Mapping[str, float]]
"""For each question, the probability of each label."""

NO, YES = "false", "true"
_SPELLINGS = {"no": NO, "0": NO, "yes": YES, "1": YES}


class Context(BaseModel):
    """What a decision is asked about. Keys that it does not use are ignored."""

    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)


class Answer(BaseModel):
    """A decision's answer. Its first field is the headline: the one that `confidence` is about."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    confidence: float = 0.0


class Question(NamedTuple):
    """One choice among labels. A field that holds a set is a yes-or-no question for each `member`."""

    field: str
    labels: tuple[str, ...]
    member: str | None = None

    @property
    def name(self) -> str:
        return f"{self.field}.{self.member}" if self.member else self.field


@dataclass(frozen=True, eq=False)
class Moment:
    """A kind of context. All decisions about one moment share a rendering and a forward pass."""

    name: str
    context: type[Context]
    render: Callable[[Any], list[Passage]] = lambda context: []

    @property
    def main_field(self) -> str:
        return next(iter(self.context.model_fields))

    def parse(self, given: object) -> Context:
        """Validates a context. A string stands for its main field."""
        return self.context.model_validate({self.main_field: given} if isinstance(given, str) else given)


class Tie(NamedTuple):
    """The yes-or-no headline is `headline` exactly when `field` is `label`."""

    headline: str
    field: str
    label: str


@dataclass(frozen=True, eq=False)
class Decision:
    name: str
    moment: Moment
    answer: type[Answer]
    default: Output
    """The answer when nothing is known: the one that does least harm."""
    rule: Callable[[Any], Output | None] = lambda context: None
    """A guess for when the model is unsure or absent; None where the rule does not fire."""
    exact: Callable[[Any], Output | None] = lambda context: None
    """An answer that needs no model, with its confidence."""
    tie: Tie | None = None
    learned: bool = True
    alarm: str | None = None
    """The headline label on which a host interrupts its agent. Only the whole model may give it."""

    @cached_property
    def fields(self) -> list[str]:
        return [name for name in self.answer.model_fields if name != "confidence"]

    @property
    def headline(self) -> str:
        return self.fields[0]

    @cached_property
    def questions(self) -> list[Question]:
        return [question for field in self.fields if self.learned for question in self._questions_about(field)]

    @cached_property
    def headline_questions(self) -> list[Question]:
        return [question for question in self.questions if question.field == self.headline]

    def labels(self, output: Mapping[str, Any]) -> Labels:
        """What a whole or partial output says about each question. Raises ValueError for a wrong label."""
        known = [*self.answer.model_fields, *self.answer.model_computed_fields]
        given = {resolve("output field", key, known): value for key, value in output.items()}
        labels: Labels = {}
        for field in self.fields:
            if self.learned and given.get(field) is not None:
                labels |= _field_labels(self._questions_about(field), given[field])
        if tie := self.tie:
            if labels.get(self.headline) == tie.headline:
                labels.setdefault(tie.field, tie.label)
            if tie.field in labels:
                implied = tie.headline if labels[tie.field] == tie.label else _other(tie.headline)
                if labels.setdefault(self.headline, implied) != implied:
                    raise ValueError(f"{self.headline} contradicts {tie.field} {labels[tie.field]!r}")
        return labels

    def output(self, labels: Labels) -> Output:
        """The inverse of `labels`. Members of a set keep the order of `labels`."""
        questions = {question.name: question for question in self.questions}
        output: Output = {}
        for name, label in labels.items():
            if (question := questions.get(name)) is None:
                continue
            if question.member:
                output.setdefault(question.field, []).extend([question.member] if label == YES else [])
            else:
                output[name] = label == YES if self._annotation(name) is bool else label
        return output

    def confidence(self, probabilities: Probabilities) -> float:
        return fmean(max(probabilities[question.name].values()) for question in self.headline_questions)

    def chance_of_alarm(self, probabilities: Probabilities) -> float:
        return probabilities[self.headline][self.alarm] if self.alarm else 0.0

    def read(self, probabilities: Probabilities, fixed: Labels | None = None) -> Answer:
        """The most likely answer that is consistent in itself and with the `fixed` labels."""
        ranked = sorted(self.questions, key=lambda q: -probabilities[q.name][YES] if q.member else -1)
        labels = {q.name: max(q.labels, key=probabilities[q.name].__getitem__) for q in ranked} | (fixed or {})
        if tie := self.tie:
            holds = labels[self.headline] == tie.headline
            allowed = [label for label in probabilities[tie.field] if (label == tie.label) == holds]
            if labels[tie.field] not in allowed:
                labels[tie.field] = max(allowed, key=probabilities[tie.field].__getitem__)
        output = self.output(labels)
        for question in ranked:
            if question.member and not output[question.field] and self._needs_a_member(question.field):
                output[question.field] = [question.member]
        return self.answer(
            **output, confidence=fmean(probabilities[q.name][labels[q.name]] for q in self.headline_questions)
        )

    def guess(self, context: Context | None) -> Answer:
        """The answer without a model: the rule's, or else the default. Nothing has weighed it: no confidence."""
        ruled = (context is not None and self.rule(context)) or {}
        if not self.learned:
            return self.answer(**self.default | ruled)
        return self.read(self.probabilities_of(self.default), self.labels(ruled)).model_copy(update={"confidence": 0.0})

    def probabilities_of(self, output: Mapping[str, Any], confidence: float = 1.0) -> Probabilities:
        """Probabilities that give each label of a whole `output` the confidence, and share the rest evenly."""
        labels = self.labels(output)
        return {
            q.name: {x: confidence if x == labels[q.name] else (1 - confidence) / (len(q.labels) - 1) for x in q.labels}
            for q in self.questions
        }

    def _annotation(self, field: str) -> Any:
        return self.answer.model_fields[field].annotation

    def _needs_a_member(self, field: str) -> bool:
        return any(getattr(limit, "min_length", 0) for limit in self.answer.model_fields[field].metadata)

    def _questions_about(self, field: str) -> list[Question]:
        annotation = self._annotation(field)
        if get_origin(annotation) is list:
            return [Question(field, (NO, YES), member) for member in get_args(get_args(annotation)[0])]
        return [Question(field, (NO, YES) if annotation is bool else get_args(annotation))]


def _other(label: str) -> str:
    return NO if label == YES else YES


def _field_labels(questions: list[Question], value: object) -> Labels:
    field, options, member = questions[0]
    if not member:
        return {field: resolve(field, _SPELLINGS.get(fold(value), value) if options == (NO, YES) else value, options)}
    listed = value if isinstance(value, list) else re.findall(r"[\w-]+", str(value))
    chosen = {resolve(field, name, [str(q.member) for q in questions]) for name in listed}
    return {q.name: YES if q.member in chosen else NO for q in questions}
