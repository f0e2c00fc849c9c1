"""Preference tuning with TRL, on corrections and the student's own mistakes. Kept only if validation holds."""

import copy
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from trl import DPOConfig, DPOTrainer
from trl.trainer.dpo_trainer import DataCollatorForPreference

from victor_edge.decisions import Decisions
from victor_edge.model.probabilities import predict_proba
from victor_edge.stages.recipe import DpoRecipe
from victor_edge.stages.runner import Summary
from victor_edge.stages.scoring import Mark, mean_score
from victor_edge.training import trainers
from victor_edge.training.network import pad
from victor_edge.training.qat import QatCallback, rounded
from victor_edge.training.rows import Row, read_rows
from victor_edge.training.student import Student


def train_dpo(recipe: DpoRecipe, seed: int, qat: bool, dataset: Path, start: Path, out: Path) -> Summary:
    student = Student.load(start)
    decisions = Decisions(student.manifest.declared)
    as_shipped = (lambda: rounded(student.network)) if qat else nullcontext
    with as_shipped():
        pairs = list(
            _pairs(student, decisions, read_rows(dataset / "train.jsonl", student.manifest), recipe.searched_moments)
        )
        order = trainers.schedule([len(pair["prompt_ids"]) for pair in pairs], recipe, seed)
        reference = copy.deepcopy(student.network)
    student.save(out)
    if not order:
        return {"pairs": len(pairs), "kept": False}

    validation = read_rows(dataset / "validation.jsonl", student.manifest)
    with as_shipped():
        before = _score(student, decisions, validation)
    trainer = _DpoTrainer(
        student.network,
        reference,
        # The SFT term keeps the right answer from growing less likely while the margin widens.
        DPOConfig(**trainers.arguments(recipe, seed, out), beta=recipe.beta, loss_type=["sigmoid", "sft"]),
        data_collator=_collate,
        train_dataset=Dataset.from_list(pairs).select(order),
        processing_class=student.processing_class(),
        callbacks=[QatCallback(student.network, share=float(qat))],
    )
    summary = trainers.train(trainer, out)
    with as_shipped():
        after = _score(student, decisions, validation)
    if kept := after >= before:
        student.save(out)
    trainers.forget_checkpoints(out)
    return summary | {"pairs": len(pairs), "validation before": before, "validation after": after, "kept": kept}


class _DpoTrainer(trainers.NoTelemetry, DPOTrainer):
    def _prepare_dataset(self, dataset: Dataset, *_: Any) -> Dataset:
        """The pairs are ids already; TRL would tokenize them and append an end token."""
        return dataset


def _pairs(student: Student, decisions: Decisions, rows: list[Row], searched: int) -> Iterator[dict[str, list[int]]]:
    manifest = student.manifest
    headlines = {(d.moment, question.name) for d in decisions for question in d.headline_questions}
    wrong = [(row, question, label) for row in rows for question, label in row.rejected.items()]
    # The dataset stage shuffled the rows, so the first are a fair sample.
    for row, logits in zip(rows, student.predict(rows[:searched]), strict=False):
        for question, columns in manifest.columns(row.moment.name).items():
            given = manifest.moments[row.moment.name][question].labels[logits[columns].argmax()]
            if (row.moment, question) in headlines and question in row.targets and given != row.label(question):
                wrong.append((row, question, given))
    for row, question, label in wrong:
        entry = manifest.moments[row.moment.name][question]
        token = dict(zip(entry.labels, entry.tokens, strict=True))
        yield {
            "prompt_ids": student.encode(row.passages),
            "chosen_ids": [token[row.label(question)]],
            "rejected_ids": [token[label]],
            "choices": entry.tokens,
        }


def _collate(pairs: list[dict[str, list[int]]]) -> dict[str, torch.Tensor]:
    batch = DataCollatorForPreference(pad_token_id=0)(pairs)
    # TRL appends the answer to the input. Attention runs both ways, so the answer must be hidden from it.
    batch["attention_mask"] *= 1 - batch["completion_mask"]
    choices = pad([pair["choices"] for pair in pairs] * 2)
    support = choices["input_ids"].masked_fill(choices["attention_mask"] == 0, -1)
    return batch | {"support_ids": support.unsqueeze(1).expand(-1, batch["input_ids"].shape[1], -1)}


def _score(student: Student, decisions: Decisions, rows: list[Row]) -> float:
    rows = [row for row in rows if row.moment.name in student.manifest.moments]
    marks = []
    for row, logits in zip(rows, student.predict(rows), strict=True):
        labels = {question: row.label(question) for question in row.targets}
        for decision in filter(student.manifest.serves, decisions.about(row.moment)):
            if (wanted := decision.output(labels).get(decision.headline)) is not None:
                answer = decision.read(predict_proba(student.manifest, decision, network=logits))
                marks.append(Mark(decision, wanted, getattr(answer, decision.headline), answer.confidence))
    return round(mean_score(marks), 4) if marks else 0.0
