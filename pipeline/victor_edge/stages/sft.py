"""Supervised fine-tuning with TRL on the labels. A decoder also learns to continue with the teacher's reasoning."""

import random
from bisect import bisect_left
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import TrainerCallback
from trl import SFTConfig, SFTTrainer

from victor_edge.decisions import BUILT_IN, Decisions
from victor_edge.decisions.base import Decision
from victor_edge.files import InputError
from victor_edge.model.encoding import CONTEXT_TOKENS, GAP
from victor_edge.model.manifest import Manifest
from victor_edge.stages.recipe import SftRecipe
from victor_edge.stages.runner import Summary
from victor_edge.training import trainers
from victor_edge.training.damping import DampingCallback
from victor_edge.training.distributed import is_first_process
from victor_edge.training.network import Network, pad
from victor_edge.training.qat import QatCallback, rounded
from victor_edge.training.rows import Row, read_rows, split_for_dpo
from victor_edge.training.student import Student

_SIDE_FIELD_WEIGHT = 0.4
_MEMBER_WEIGHT = 0.4
_EXIT_WEIGHT = 0.25
_FULL_DEPTH_SHARE = 0.125
"""Of the rows of a moment that stops at an exit: llama.cpp cannot stop there, so the last head must learn it too."""
_HEAD_RATE = 4
"""Times the learning rate, since the heads start from nothing."""
_SAMPLED_ROWS = 96
_CURVE_ROWS = 256

Features = dict[str, Any]


def train_sft(recipe: SftRecipe, seed: int, qat: bool, left_out: int, dataset: Path, start: Path, out: Path) -> Summary:
    """`qat` says whether the layers will be stored at Q4_0, the one type whose rounding is worth training for."""
    student = Student.load(start)
    network = student.network
    validation = trainers.sample(read_rows(dataset / "validation.jsonl", student.manifest), _CURVE_ROWS)
    if not validation:
        if is_first_process():
            student.save(out)
        return {"tokens": 0, "skipped": "too few examples to tune the layers on"}
    rows, _ = split_for_dpo(read_rows(dataset / "train.jsonl", student.manifest), left_out)
    rows = _sample_moments(rows, recipe, student.manifest, seed)
    features = _features(student, rows, recipe, seed)
    curve = sorted(_features(student, validation, recipe, seed), key=lambda row: len(row["input_ids"]))
    lengths = [len(row["input_ids"]) for row in features]
    order = _with_corrections_repeated(rows, features, recipe, seed)

    torch.manual_seed(seed)
    sample = pad([student.encode(row.passages) for row in trainers.sample(rows, _SAMPLED_ROWS)])
    _standardize_heads(network, sample)
    qat_share = recipe.quantized_share if qat and not recipe.lora_rank else 0
    callbacks: list[TrainerCallback] = [QatCallback(network, qat_share)]
    if recipe.lora_rank:
        lora = LoraConfig(r=recipe.lora_rank, lora_alpha=2 * recipe.lora_rank, target_modules="all-linear")
        network.backbone = get_peft_model(network.backbone, lora)
    else:
        callbacks.append(DampingCallback(network.backbone, sample))
    trainer = _SftTrainer(
        network,
        SFTConfig(
            **trainers.arguments(recipe, seed, out),
            dataset_kwargs={"skip_prepare_dataset": True},
            eval_strategy="steps",
            eval_steps=recipe.checkpoint_steps,
            label_names=["targets"],
            prediction_loss_only=True,
        ),
        data_collator=_collate,
        train_dataset=Dataset.from_list(features).select(order),
        eval_dataset=Dataset.from_list(curve),
        processing_class=student.processing_class(),
        callbacks=callbacks,
    )
    trainer.student, trainer.rationale_weight = student, recipe.rationale_weight
    summary = trainers.train(trainer, out)
    if is_first_process():
        if recipe.lora_rank:
            network.backbone = network.backbone.merge_and_unload()
        if all(decision not in BUILT_IN for decision in _served(student)):
            student, summary["right on validation"] = _better_of(Student.load(start), student, validation, qat)
        student.save(out)
        trainers.forget_checkpoints(out)
    summary["tokens"] = sum(lengths[index] for index in order)
    summary["QAT"] = "off, since LoRA leaves the weights alone" if qat and recipe.lora_rank else qat_share
    return summary


class _SftTrainer(trainers.NoTelemetry, SFTTrainer):
    student: Student
    rationale_weight: float

    def compute_loss(self, model: torch.nn.Module, inputs: dict[str, torch.Tensor], **_: Any) -> torch.Tensor:
        """Cross-entropy of each label among its question's labels at every head, and of the reasoning's next tokens."""
        output = model(inputs["input_ids"], inputs["attention_mask"], inputs["context_mask"], int(inputs["depth"]))
        logits, targets = output["logits"], inputs["targets"]
        questions = [entry.tokens for entries in self.student.manifest.moments.values() for entry in entries.values()]
        terms = [targets[:, labels] * logits[:, :, labels].log_softmax(2) for labels in questions]
        by_head = -torch.cat(terms, dim=2).sum((1, 2)) / len(targets)
        loss = by_head[-1] + _EXIT_WEIGHT * by_head[:-1].sum()

        # The reasoning's first token is a marker, which needs no predicting.
        reasoning = (inputs["attention_mask"] - inputs["context_mask"]).bool()
        predicting = reasoning[:, :-1] & reasoning[:, 1:]
        if not (model.training and predicting.any()):
            return loss
        next_tokens = output["states"][:, :-1][predicting] @ self.student.network.get_input_embeddings().weight.T
        wanted = inputs["input_ids"][:, 1:][predicting]
        return loss + self.rationale_weight * torch.nn.functional.cross_entropy(next_tokens.float(), wanted)

    def create_optimizer(self, *_: Any, **__: Any) -> torch.optim.Optimizer:
        network, rate = self.student.network, self.args.learning_rate
        groups = [
            {"params": [weight for weight in network.backbone.parameters() if weight.requires_grad]},
            {"params": list(network.heads.parameters()), "lr": rate * _HEAD_RATE},
        ]
        self.optimizer = torch.optim.AdamW(groups, rate, (self.args.adam_beta1, self.args.adam_beta2), fused=True)
        return self.optimizer


def _better_of(untuned: Student, tuned: Student, rows: list[Row], qat: bool) -> tuple[Student, str]:
    """A declared decision works before any tuning, so tuning has to earn its place."""

    def count_right(student: Student) -> int:
        with rounded(student.network) if qat else nullcontext():
            pairs = zip(rows, student.predict(rows), strict=True)
        return sum(int(logits.argmax() == row.vector(student.manifest).argmax()) for row, logits in pairs)

    before, after = count_right(untuned), count_right(tuned)
    kept = "tuned" if after > before else "untuned"
    return tuned if after > before else untuned, f"{before} of {len(rows)} untuned, {after} tuned; kept {kept}"


def _served(student: Student) -> list[Decision]:
    return list(filter(student.manifest.serves, Decisions(student.manifest.declared)))


def _sample_moments(rows: list[Row], recipe: SftRecipe, manifest: Manifest, seed: int) -> list[Row]:
    for name, moment in recipe.moments.items():
        if name not in manifest.moments:
            raise InputError(f"sft.moments: {name} is none of {', '.join(manifest.moments)}")
        if moment.exit not in (None, *manifest.exits):
            raise InputError(f"sft.moments.{name}.exit: the model has no exit after layer {moment.exit}")
    rng = random.Random(f"{seed} moments")
    return [row for row in rows if row.corrected or rng.random() < _share(row, recipe)]


def _share(row: Row, recipe: SftRecipe) -> float:
    moment = recipe.moments.get(row.moment.name)
    return row.by_source(recipe.source_shares, moment.share if moment else 1)


def _with_corrections_repeated(rows: list[Row], features: list[Features], recipe: SftRecipe, seed: int) -> list[int]:
    """The training order. Batches are made by size, so each copy is given a random greater one to spread them."""
    sizes = [(row["depth"], len(row["input_ids"])) for row in features]
    copies = [index for index, row in enumerate(rows) if row.corrected] * (recipe.correction_repeats - 1)
    rng, ascending = random.Random(seed), sorted(sizes)
    spread = [ascending[rng.randrange(bisect_left(ascending, sizes[index]), len(rows))] for index in copies]
    indices = [*range(len(rows)), *copies]
    return [indices[place] for place in trainers.schedule(sizes + spread, recipe, seed)]


@torch.no_grad()
def _standardize_heads(network: Network, sample: dict[str, torch.Tensor]) -> None:
    for head, states in zip(network.heads, network.read(**sample).pooled, strict=True):
        head.standardize_on(states)


def _features(student: Student, rows: list[Row], recipe: SftRecipe, seed: int) -> list[Features]:
    """Each row's tokens, and for each label its probability times the weight of its question."""
    weights, rng = _label_weights(student), random.Random(seed)
    reasons = student.network.config.is_causal and recipe.rationale_weight > 0
    exits = {name: moment.exit for name, moment in recipe.moments.items()}
    features = []
    for row in rows:
        context = student.encode(row.passages)
        reasoning = []
        if reasons and row.rationale and rng.random() < recipe.rationale_share:
            reasoning = [student.manifest.markers[GAP], *student.tokenize(f" {row.rationale}")]
        labels = student.manifest.label_tokens(row.moment.name)
        targets = torch.zeros_like(weights)
        targets[labels] = torch.from_numpy(row.vector(student.manifest)) * weights[labels]
        ids = (context + reasoning)[:CONTEXT_TOKENS]
        depth = student.network.config.num_hidden_layers
        if not row.corrected and rng.random() >= _FULL_DEPTH_SHARE:
            depth = exits.get(row.moment.name) or depth
        features.append({"input_ids": ids, "context_length": len(context), "depth": depth, "targets": targets.tolist()})
    return features


def _label_weights(student: Student) -> torch.Tensor:
    """A decision's headline counts most."""
    weights = torch.zeros(student.network.heads[-1].out_features)
    for decision in _served(student):
        for question in decision.questions:
            weight = 1.0 if question.field == decision.headline else _SIDE_FIELD_WEIGHT
            labels = student.manifest.moments[decision.moment.name][question.name].tokens
            weights[labels] = weight * _MEMBER_WEIGHT if question.member else weight
    return weights


def _collate(batch: list[Features]) -> dict[str, torch.Tensor]:
    inputs = pad([row["input_ids"] for row in batch])
    lengths = torch.tensor([row["context_length"] for row in batch])
    inputs["context_mask"] = (torch.arange(inputs["input_ids"].shape[1]) < lengths.unsqueeze(1)).long()
    inputs["targets"] = torch.tensor([row["targets"] for row in batch])
    inputs["depth"] = torch.tensor(max(row["depth"] for row in batch))
    return inputs
