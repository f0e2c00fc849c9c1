"""What every system is given, and how a call is timed."""

import random
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.base import Decision
from victor_edge.decisions.text import Passage
from victor_edge.files import InputError
from victor_edge.files.examples import Example, read_examples
from victor_edge.training.rows import Row, read_rows


class Asked(NamedTuple):
    """A question as a host has it: not yet validated, rendered or tokenized."""

    decision_type: str
    input: dict[str, Any]

    @property
    def decision(self) -> Decision:
        return BUILT_IN[self.decision_type]

    def passages(self) -> list[Passage]:
        moment = self.decision.moment
        return moment.render(moment.parse(self.input))


class Answered(NamedTuple):
    output: dict[str, Any]
    ms: float


@dataclass(frozen=True)
class Trial:
    examples: list[Path]
    train: list[Path]
    out: Path
    model: str | None
    threads: int
    literal_moments: int

    def split(self) -> tuple[list[Example], list[Example]]:
        """One example of each moment, to time, in a seeded random order; and the others, which are only scored."""
        examples = [e for e in read_examples(self.examples) if e.decision.learned and e.decision.headline in e.output]
        if not examples:
            raise InputError("no example has its headline field")
        generator, moments = random.Random(0), {}
        for example in examples:
            moments.setdefault(example.moment_key(), []).append(example)
        groups = [generator.sample(group, len(group)) for group in moments.values()]
        generator.shuffle(groups)
        return [group[0] for group in groups], [example for group in groups for example in group[1:]]

    def training_rows(self) -> list[Row]:
        """One row a moment, without the moments that are scored."""
        scored = {tuple(e.decision.moment.render(e.context)) for e in read_examples(self.examples)}
        rows: dict[tuple[Passage, ...], Row] = {}
        for row in (row for path in self.train for row in read_rows(path, BUILT_IN)):
            if row.targets and (key := tuple(row.passages)) not in scored:
                first = rows.setdefault(key, row)
                first.targets = row.targets | first.targets
        if not rows:
            raise InputError("the training files hold no labelled moment that is not also scored")
        return list(rows.values())

    def cached(self, name: str, rows: list[Row]) -> Path:
        """Named after what it learns from, so that other data or another rendering never finds it."""
        return self.out / "models" / f"{digest((row.passages, row.targets) for row in rows)}-{name}"


def digest(items: Iterable[object]) -> str:
    return blake2b(ascii(list(items)).encode(), digest_size=6).hexdigest()


def time_each(answer: Callable[[Asked], dict[str, Any]], questions: list[Asked]) -> list[Answered]:
    answered = []
    for asked in questions:
        start = time.perf_counter()
        answered.append(Answered(answer(asked), ms_since(start)))
    return answered


def ms_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000
