"""Cut the base model to its first layers and a small vocabulary, and give it a head for the labels."""

import math
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch

from victor_edge.decisions import RENDERING, Decisions
from victor_edge.decisions.base import Question
from victor_edge.decisions.custom import DESCRIPTION, Declaration
from victor_edge.files import InputError
from victor_edge.model.manifest import Manifest, QuestionEntry
from victor_edge.stages.recipe import ShrinkRecipe
from victor_edge.stages.runner import Summary
from victor_edge.training.prototypes import fit_prototypes
from victor_edge.training.prune import prune
from victor_edge.training.qat import q4_0, rounded
from victor_edge.training.rows import Row, by_moment, read_rows
from victor_edge.training.student import Student

LabelCounts = dict[str, dict[Question, Counter[str]]]
"""By moment and question, how often each label is right."""

_PROTOTYPE_ROWS = 2000
_PROTOTYPE_BLEND = 0.5, 1.0
"""Holds until there are enough examples to calibrate on."""


def shrink(recipe: ShrinkRecipe, declared: list[Declaration], int4: bool, train: Path, out: Path) -> Summary:
    rows = read_rows(train, Manifest(markers={}, moments={}, declared=declared, rendering=RENDERING))
    student = _base(recipe, rows, int4)
    before = student.manifest
    student.manifest = Manifest(
        **before.model_dump(include={"markers", "rendering", "pooling", "exits", "credits"}),
        moments=_give_heads(student, _count_labels(rows, Decisions(declared))),
        declared=declared,
    )
    for decision in filter(before.serves, Decisions(before.declared)):
        if not student.manifest.serves(decision):
            raise InputError(f"the base model would forget {decision.name}; add its examples to dataset.train")
    for moment in (declaration.decision().moment for declaration in declared if declaration not in before.declared):
        with rounded(student.network) if int4 else nullcontext():
            _start_from_prototypes(student, by_moment(rows)[moment])
    student.save(out)
    config = student.network.config
    return {
        "base": config.cut_from,
        "layers": config.num_hidden_layers,
        "vocabulary": config.vocab_size,
        "parameters": student.network.num_parameters(),
    }


def _base(recipe: ShrinkRecipe, rows: list[Row], int4: bool) -> Student:
    if recipe.stage_folder:
        return Student.load(recipe.stage_folder)
    texts = [f" {passage.text}" for row in rows for passage in row.passages]
    student = prune(recipe.base, recipe.pinned_revision, recipe.layers, recipe.vocabulary, texts)
    if recipe.exits and student.manifest.pooling == "last":
        raise InputError("shrink.exits: only an encoder has early exits")
    student.manifest.exits = [layer for layer in sorted(recipe.exits) if layer < recipe.layers]
    student.manifest.rendering = RENDERING
    if int4:
        # The embeddings are frozen, so the layers can learn on the very vectors that the file will hold.
        embeddings = student.network.get_input_embeddings().weight
        embeddings.data = q4_0(embeddings.data)
    return student


def _count_labels(rows: list[Row], decisions: Decisions) -> LabelCounts:
    counts: LabelCounts = {}
    for moment, its_rows in by_moment(rows).items():
        counts[moment.name] = {}
        for question in decisions.questions(moment):
            labels = Counter(row.label(question.name) for row in its_rows if question.name in row.targets)
            if labels:
                counts[moment.name][question] = labels
    return counts


def _give_heads(student: Student, counts: LabelCounts) -> dict[str, dict[str, QuestionEntry]]:
    """Replaces the heads. A known label keeps its weights, and a new one has no opinion but its share of the data."""
    network, old_heads = student.network, student.network.heads
    size = sum(len(question.labels) for questions in counts.values() for question in questions)
    network.new_heads(size, student.manifest.exits)
    moments: dict[str, dict[str, QuestionEntry]] = {moment: {} for moment in counts}
    first = 0
    for moment, questions in counts.items():
        for question, seen in questions.items():
            entry = QuestionEntry(labels=list(question.labels), tokens=list(range(first, first + len(question.labels))))
            moments[moment][question.name] = entry
            first += len(entry.labels)
            old = student.manifest.moments.get(moment, {}).get(question.name)
            shares = [math.log((seen[label] + 1) / (seen.total() + 1)) for label in entry.labels]
            for index, head in enumerate(network.heads):
                head.bias.data[entry.tokens] = torch.tensor(shares)
                if old and old.labels == entry.labels:
                    weight, bias = old_heads[index].folded()
                    head.weight.data[entry.tokens], head.bias.data[entry.tokens] = weight[old.tokens], bias[old.tokens]
    return moments


def _start_from_prototypes(student: Student, rows: list[Row]) -> None:
    """With these heads a declared decision works before any training."""
    descriptions = [row for row in rows if row.source == DESCRIPTION]
    rows = descriptions + [row for row in rows if row.source != DESCRIPTION][:_PROTOTYPE_ROWS]
    targets = np.stack([row.vector(student.manifest) for row in rows])
    [entry] = student.manifest.moments[rows[0].moment.name].values()
    entry.calibration.blend = _PROTOTYPE_BLEND
    for head, states in zip(student.network.heads, student.pooled_states(rows), strict=True):
        weight = fit_prototypes(states, targets, np.arange(len(rows)) < len(descriptions))
        head.weight.data[entry.tokens], head.bias.data[entry.tokens] = torch.from_numpy(weight).to(head.weight), 0
