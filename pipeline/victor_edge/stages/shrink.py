"""Cut the base model to its first layers and a small vocabulary, and give it a token for each label."""

import math
from collections import Counter
from pathlib import Path

import numpy as np
import torch

from victor_edge.decisions import Decisions
from victor_edge.decisions.base import Question
from victor_edge.decisions.custom import Declaration
from victor_edge.files import InputError
from victor_edge.model.encoding import MARKERS
from victor_edge.model.linear import Linear
from victor_edge.model.manifest import Manifest, QuestionEntry
from victor_edge.stages.recipe import ShrinkRecipe, model_file
from victor_edge.stages.runner import Summary
from victor_edge.training.gguf_file import read_gguf
from victor_edge.training.prune import cut
from victor_edge.training.rows import Row, by_moment, read_rows
from victor_edge.training.student import Student

Taught = dict[str, dict[Question, Counter[str]]]
"""By moment and question, how often each label is right."""


def shrink(recipe: ShrinkRecipe, declared: list[Declaration], train: Path, out: Path) -> Summary:
    decisions = Decisions(declared)
    rows = read_rows(train, decisions)
    taught = _taught(rows, decisions)
    if earlier := model_file(recipe.base):
        student, arrays = read_gguf(earlier)
    else:
        labels = sum(len(question.labels) for questions in taught.values() for question in questions)
        texts = (f" {text}" for row in rows for text in [*(passage.text for passage in row.passages), row.rationale])
        student, arrays = cut(recipe.base, recipe.layers, recipe.vocabulary - labels - len(MARKERS), texts), {}
    before = student.manifest
    student.manifest = Manifest(
        markers=before.markers, moments=_add_labels(student, taught), declared=declared, credits=before.credits
    )
    for decision in filter(before.serves, Decisions(before.declared)):
        if not student.manifest.serves(decision):
            raise InputError(f"the base model would forget {decision.name}; add its examples to dataset.train")
    student.save(out)
    # The linear tier starts from the earlier model's too, where its columns still mean the same.
    same = [
        name
        for name, entries in student.manifest.moments.items()
        if _columns(entries) == _columns(before.moments.get(name, {}))
    ]
    linear = {key: array for name in same for key, array in Linear.of(name, arrays).arrays(name).items()}
    np.savez(out / "linear.npz", allow_pickle=False, **linear)
    config = student.network.config
    return {
        "base": Path(earlier or recipe.base).name,
        "layers": config.num_hidden_layers,
        "vocabulary": config.vocab_size,
        "parameters": student.network.num_parameters(),
    }


def _columns(entries: dict[str, QuestionEntry]) -> list[list[int]]:
    return [entry.tokens for entry in entries.values()]


def _taught(rows: list[Row], decisions: Decisions) -> Taught:
    taught: Taught = {}
    for moment, its_rows in by_moment(rows).items():
        counts = {
            q: Counter(r.label(q.name) for r in its_rows if q.name in r.targets) for q in decisions.questions(moment)
        }
        taught[moment.name] = {question: labels for question, labels in counts.items() if labels}
    return taught


def _add_labels(student: Student, taught: Taught) -> dict[str, dict[str, QuestionEntry]]:
    """A new label starts with no opinion but its share of the data."""
    network = student.network
    moments: dict[str, dict[str, QuestionEntry]] = {name: {} for name in taught}
    shares: list[float] = []
    for moment, questions in taught.items():
        for question, counts in questions.items():
            entry = student.manifest.moments.get(moment, {}).get(question.name)
            if not entry or entry.labels != list(question.labels):
                first = network.config.vocab_size + len(shares)
                entry = QuestionEntry(
                    labels=list(question.labels), tokens=list(range(first, first + len(question.labels)))
                )
                shares += [math.log((counts[label] + 1) / (counts.total() + 1)) for label in question.labels]
            moments[moment][question.name] = entry
    if shares:
        network.resize_token_embeddings(network.config.vocab_size + len(shares), mean_resizing=False)
        network.lm_head.weight.data[-len(shares) :] = 0
        network.lm_head.bias.data[-len(shares) :] = torch.tensor(shares)
    return moments
