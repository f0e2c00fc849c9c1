"""Training rows: one for each moment, with all that is known about it."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from victor_edge.decisions import Decisions
from victor_edge.decisions.base import Labels, Moment
from victor_edge.decisions.text import Passage, squeeze
from victor_edge.files.examples import read_examples
from victor_edge.model.manifest import Manifest


@dataclass
class Row:
    moment: Moment
    passages: list[Passage]
    targets: dict[str, dict[str, float]] = field(default_factory=dict)
    """For each question that is answered, the probability of each label that has any."""
    rejected: Labels = field(default_factory=dict)
    """The wrong labels that corrections name."""
    rationale: str = ""
    corrected: set[str] = field(default_factory=set)
    """The questions whose labels a person has corrected."""
    source: str | None = None

    def label(self, question: str) -> str:
        return max(self.targets[question], key=self.targets[question].__getitem__)

    def by_source(self, values: dict[str, float], default: float) -> float:
        """The value of the first pattern that the source matches."""
        return next((values[pattern] for pattern in values if fnmatchcase(self.source or "", pattern)), default)

    def vector(self, manifest: Manifest) -> NDArray[np.float32]:
        """The targets in the order of the moment's columns, with zeros for a question that is not answered."""
        entries = manifest.moments[self.moment.name].items()
        return np.array([self.targets.get(q, {}).get(x, 0) for q, entry in entries for x in entry.labels], np.float32)


def read_rows(path: Path, manifest: Manifest) -> list[Row]:
    """Reads a split that the dataset stage wrote, where the examples of a moment stand together.

    They are rendered as the manifest's model reads them.
    """
    rows: list[Row] = []
    examples = read_examples([path], Decisions(manifest.declared))
    for (moment, context), siblings in groupby(examples, lambda example: (example.decision.moment, example.context)):
        row = Row(moment, manifest.passages(moment, context))
        for example in siblings:
            labels = example.labels
            row.targets |= {question: {label: 1.0} for question, label in labels.items()}
            row.targets |= {question: dict(soft) for question, soft in (example.probabilities or {}).items()}
            wrong = example.decision.labels(example.rejected or {})
            wrong = {question: label for question, label in wrong.items() if labels.get(question, label) != label}
            row.rejected |= wrong
            row.rationale = row.rationale or squeeze(example.rationale or "")
            row.source = example.source
            if example.is_correction:
                row.corrected.update(wrong or labels)
        rows.append(row)
    return rows


def split_for_dpo(rows: list[Row], most: int) -> tuple[list[Row], list[Row]]:
    """The rows for SFT, and up to a twentieth that it leaves out, on which DPO finds the student's true mistakes.

    The dataset stage shuffled the rows and put corrections first, so the last are a fair sample.
    """
    kept = max(len(rows) - min(most, len(rows) // 20), sum(bool(row.corrected) for row in rows))
    return rows[:kept], rows[kept:]


def by_moment(rows: list[Row]) -> dict[Moment, list[Row]]:
    grouped: dict[Moment, list[Row]] = {}
    for row in rows:
        grouped.setdefault(row.moment, []).append(row)
    return grouped
