"""Direct preference optimization (DPO) with TRL, on corrections and on moments that SFT left out.

Each pair prefers the right label to the wrong one that the student likes best. A paired comparison on the validation
split decides whether the result is kept.
"""

import copy
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from datasets import Dataset
from trl import DPOConfig, DPOTrainer
from trl.trainer.dpo_trainer import DataCollatorForPreference

from victor_edge.decisions import Decisions
from victor_edge.model.probabilities import predict_proba
from victor_edge.stages import scoring
from victor_edge.stages.recipe import DpoRecipe
from victor_edge.stages.runner import Summary
from victor_edge.training import trainers
from victor_edge.training.network import pad
from victor_edge.training.qat import QatCallback, rounded
from victor_edge.training.rows import Row, read_rows, split_for_dpo
from victor_edge.training.student import Student

_CORRECTION_REPEATS = 12
_ANCHORS = 80
"""For each correction, this many trained moments hold the other answers in place."""


class _Pair(NamedTuple):
    row: Row
    question: str
    rejected: str
    is_mistake: bool


def train_dpo(recipe: DpoRecipe, seed: int, qat: bool, dataset: Path, start: Path, out: Path) -> Summary:
    student = Student.load(start)
    student.save(out)
    if not recipe.epochs:
        return {"pairs": 0, "kept": False}
    as_shipped = (lambda: rounded(student.network)) if qat else nullcontext
    trained, unseen = split_for_dpo(read_rows(dataset / "train.jsonl", student.manifest), recipe.searched_moments)
    corrections = [row for row in trained if row.corrected]
    validation = read_rows(dataset / "validation.jsonl", student.manifest)
    with as_shipped():
        pairs = _choose_pairs(student, corrections, trained, unseen)
        if not any(pair.is_mistake for pair in pairs):
            return {"pairs": 0, "kept": False}
        before, reference = _marks(student, validation), copy.deepcopy(student.network)
        wrong_before = _count_mistakes(student, corrections)

    features = [_features(student, pair) for pair in pairs]
    order = trainers.schedule([len(pair["prompt_ids"]) for pair in features], recipe, seed)
    trainer = _DpoTrainer(
        student.network,
        reference,
        # The SFT term keeps the right answer from growing less likely while the margin widens.
        DPOConfig(**trainers.arguments(recipe, seed, out), beta=recipe.beta, loss_type=["sigmoid", "sft"]),
        data_collator=_collate,
        train_dataset=Dataset.from_list(features).select(order),
        processing_class=student.processing_class(),
        callbacks=[QatCallback(student.network, share=float(qat))],
    )
    summary = trainers.train(trainer, out) | {"pairs": len(pairs)}
    with as_shipped():
        change = scoring.changes(before, _marks(student, validation)).get("mean")
        mended = wrong_before - _count_mistakes(student, corrections)
    # Corrections are worth keeping unless the loss elsewhere is beyond doubt. Otherwise DPO has to gain.
    if change:
        summary["validation"] = f"{change.change:+.4f} ({change.low:+.4f} to {change.high:+.4f})"
        kept = change.high >= 0 if mended > 0 else change.change > 0
    else:
        kept = mended > 0
    if kept:
        student.save(out)
    trainers.forget_checkpoints(out)
    return summary | {"corrections mended": mended, "kept": kept}


class _DpoTrainer(trainers.NoTelemetry, DPOTrainer):
    def _prepare_dataset(self, dataset: Dataset, *_: Any) -> Dataset:
        """The pairs are ids already; TRL would tokenize them and append an end token."""
        return dataset


def _choose_pairs(student: Student, corrections: list[Row], trained: list[Row], unseen: list[Row]) -> list[_Pair]:
    """Mistakes alone would teach the opposite of whatever the student believes, so right answers stand beside them."""
    corrected = list(_pairs(student, corrections))
    if not any(pair.is_mistake for pair in corrected):
        return list(_pairs(student, unseen))
    moments = {row.moment for row in corrections}
    alike = [row for row in trained if row.moment in moments and not row.corrected]
    # A label against itself has no margin to widen, so only the SFT term acts on an anchor.
    anchors = [
        pair._replace(rejected=pair.row.label(pair.question))
        for pair in _pairs(student, trainers.sample(alike, _ANCHORS * len(corrections)))
    ]
    return corrected * _CORRECTION_REPEATS + list(_pairs(student, unseen)) + anchors


def _pairs(student: Student, rows: list[Row]) -> Iterator[_Pair]:
    """A pair for each headline that a row answers, and for each field that it corrects."""
    manifest = student.manifest
    headlines = {(d.moment, q.name) for d in Decisions(manifest.declared) for q in d.headline_questions if not q.member}
    for row, logits in zip(rows, student.predict(rows), strict=True):
        for question, columns in manifest.columns(row.moment.name).items():
            if question in row.rejected or (question in row.targets and (row.moment, question) in headlines):
                labels, right = manifest.moments[row.moment.name][question].labels, row.label(question)
                ranked = [labels[index] for index in np.argsort(-logits[columns])]
                best_wrong = next(label for label in ranked if label != right)
                yield _Pair(row, question, row.rejected.get(question, best_wrong), is_mistake=ranked[0] != right)


def _count_mistakes(student: Student, rows: list[Row]) -> int:
    return sum(pair.is_mistake for pair in _pairs(student, rows))


def _features(student: Student, pair: _Pair) -> dict[str, list[int]]:
    """A completion is one label, named by its row in the head."""
    entry = student.manifest.moments[pair.row.moment.name][pair.question]
    head_rows = dict(zip(entry.labels, entry.tokens, strict=True))
    return {
        "prompt_ids": student.encode(pair.row.passages),
        "chosen_ids": [head_rows[pair.row.label(pair.question)]],
        "rejected_ids": [head_rows[pair.rejected]],
        "choices": entry.tokens,
    }


def _collate(pairs: list[dict[str, list[int]]]) -> dict[str, torch.Tensor]:
    batch = DataCollatorForPreference(pad_token_id=0)(pairs)
    # TRL appends the answer to the input, where an encoder could read it.
    batch["attention_mask"] *= 1 - batch["completion_mask"]
    choices = pad([pair["choices"] for pair in pairs] * 2)
    support = choices["input_ids"].masked_fill(choices["attention_mask"] == 0, -1)
    return batch | {"support_ids": support.unsqueeze(1).expand(-1, batch["input_ids"].shape[1], -1)}


def _marks(student: Student, rows: list[Row]) -> list[scoring.Mark]:
    """The network's own answers, without the linear tier."""
    decisions = Decisions(student.manifest.declared)
    rows = [row for row in rows if row.moment.name in student.manifest.moments]
    marks = []
    for row, logits in zip(rows, student.predict(rows), strict=True):
        labels = {question: row.label(question) for question in row.targets}
        for decision in filter(student.manifest.serves, decisions.about(row.moment)):
            wanted = decision.output(labels).get(decision.headline)
            if wanted is not None:
                answer = decision.read(predict_proba(student.manifest, decision, network=logits))
                marks.append(scoring.Mark(decision, wanted, getattr(answer, decision.headline), answer.confidence))
    return marks
