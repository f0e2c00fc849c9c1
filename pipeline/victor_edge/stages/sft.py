"""Supervised tuning with TRL: label tokens, and the rationale's words as a second, train-only target."""

import random
from bisect import bisect_left
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from trl import SFTConfig, SFTTrainer

from victor_edge.decisions import Decisions
from victor_edge.stages.recipe import SftRecipe
from victor_edge.stages.runner import Summary
from victor_edge.training import trainers
from victor_edge.training.damping import DampSharedDirections
from victor_edge.training.distributed import is_first_process
from victor_edge.training.network import pad
from victor_edge.training.qat import QatCallback, dither
from victor_edge.training.rows import Row, read_rows
from victor_edge.training.student import Student

_SIDE_FIELD_WEIGHT = 0.4
_MEMBER_WEIGHT = 0.4
_RATIONALE_TOKENS = 48
_SAMPLED_ROWS = 96
_EMBEDDING_RATE = 3
"""Times the learning rate: a word's vector is updated only when the word occurs."""


def train_sft(recipe: SftRecipe, seed: int, train: Path, start: Path, out: Path) -> Summary:
    student = Student.load(start)
    network, decisions = student.network, Decisions(student.manifest.declared)
    rows = read_rows(train, decisions)
    weights = _question_weights(decisions)
    features = [_features(student, row, weights) for row in rows]
    lengths = [len(row["input_ids"]) for row in features]
    order = _with_corrections_repeated(rows, lengths, recipe, seed)

    torch.manual_seed(seed)
    sample = pad([row["input_ids"] for row in features[:: max(1, len(features) // _SAMPLED_ROWS)]])
    _start_from_the_average(student, features, sample)
    if recipe.quantized_share == 1 and not recipe.lora_rank:
        dither(network)
    model = get_peft_model(network, _lora(recipe, student)) if recipe.lora_rank else network
    trainer = _SftTrainer(
        model,
        SFTConfig(**trainers.arguments(recipe, seed, out), dataset_kwargs={"skip_prepare_dataset": True}),
        data_collator=lambda batch: _collate(batch, network.config.vocab_size),
        train_dataset=Dataset.from_list(features).select(order),
        processing_class=trainers.processing_class(student.tokenizer),
        # Both act on the weights themselves, which an adapter leaves alone.
        callbacks=[]
        if recipe.lora_rank
        else [QatCallback(network, recipe.quantized_share), DampSharedDirections(network.model, sample)],
    )
    trainer.student, trainer.rationale_weight = student, recipe.rationale_weight
    summary = trainers.train(trainer)
    if is_first_process():
        student.network = model.merge_and_unload() if recipe.lora_rank else model
        student.save(out)
        trainers.forget_checkpoints(out)
    padded = sum(
        max(lengths[index] for index in order[first : first + recipe.batch_size]) * recipe.batch_size
        for first in range(0, len(order), recipe.batch_size)
    )
    tokens = sum(lengths[index] for index in order)
    return summary | {"tokens": tokens, "padding": round(1 - tokens / padded, 3)}


class _SftTrainer(trainers.NoTelemetry, SFTTrainer):
    student: Student
    rationale_weight: float

    def compute_loss(self, model: torch.nn.Module, inputs: dict[str, torch.Tensor], **_: Any) -> torch.Tensor:
        """Cross-entropy of each label among its question's labels, and of each rationale word among all words."""
        logits, targets = model(**inputs).logits.float(), inputs["targets"]
        questions = [entry.tokens for entries in self.student.manifest.moments.values() for entry in entries.values()]
        words = slice(self.student.network.config.text_tokens)
        on_labels = sum((targets[:, tokens] * logits[:, tokens].log_softmax(1)).sum() for tokens in questions)
        on_words = (targets[:, words] * logits[:, words].log_softmax(1)).sum()
        return -(on_labels + self.rationale_weight * on_words) / len(logits)

    def create_optimizer(self, *_: Any, **__: Any) -> torch.optim.Optimizer:
        rate, trained = self.args.learning_rate, [(n, p) for n, p in self.model.named_parameters() if p.requires_grad]
        embeddings = self.student.network.embeddings_name
        groups = [
            {"params": [p for name, p in trained if embeddings not in name]},
            {"params": [p for name, p in trained if embeddings in name], "lr": rate * _EMBEDDING_RATE},
        ]
        self.optimizer = torch.optim.AdamW(groups, rate, (self.args.adam_beta1, self.args.adam_beta2), fused=True)
        return self.optimizer


def _with_corrections_repeated(rows: list[Row], lengths: list[int], recipe: SftRecipe, seed: int) -> list[int]:
    """Each copy is scheduled as if it were some longer row, or all would share one batch and make a single step."""
    copies = [index for index, row in enumerate(rows) if row.corrected] * (recipe.correction_repeats - 1)
    generator, ascending = random.Random(seed), sorted(lengths)
    posing = [ascending[generator.randrange(bisect_left(ascending, lengths[index]), len(rows))] for index in copies]
    indices = [*range(len(rows)), *copies]
    return [indices[place] for place in trainers.schedule(lengths + posing, recipe, seed)]


@torch.no_grad()
def _start_from_the_average(student: Student, features: list[dict[str, list]], sample: dict[str, torch.Tensor]) -> None:
    """What is the same for all texts is set, not learned: the state's center, and how common each rationale word is."""
    network, words = student.network, student.network.config.text_tokens
    # A model that was trained before keeps its center, on which its head depends.
    if not network.model.center.any():
        network.model.center = network.model(**sample).last_hidden_state[:, 0].mean(0)
    targets = torch.tensor([token for row in features for token in row["target_ids"]])
    network.lm_head.bias[:words] = (targets.bincount(minlength=words)[:words] + 0.5).log()


def _question_weights(decisions: Decisions) -> dict[tuple[str, str], float]:
    return {
        (decision.moment.name, question.name): (1 if question.field == decision.headline else _SIDE_FIELD_WEIGHT)
        * (_MEMBER_WEIGHT if question.member else 1)
        for decision in decisions
        for question in decision.questions
    }


def _features(student: Student, row: Row, weights: dict[tuple[str, str], float]) -> dict[str, list]:
    """A row's targets are tokens with weights. None of them stands in its input, where it could be read."""
    entries = student.manifest.moments[row.moment.name]
    targets = [
        (entries[question].tokens[entries[question].labels.index(label)], chance * weights[row.moment.name, question])
        for question, chances in row.targets.items()
        for label, chance in chances.items()
    ]
    words = student.tokenize(f" {row.rationale}")[:_RATIONALE_TOKENS] if row.rationale else []
    tokens, shares = zip(*targets, *((word, 1 / len(words)) for word in words), strict=True)
    return {"input_ids": student.encode(row.passages), "target_ids": list(tokens), "target_weights": list(shares)}


def _collate(batch: list[dict[str, list]], vocabulary: int) -> dict[str, torch.Tensor]:
    targets = torch.zeros(len(batch), vocabulary)
    for target, row in zip(targets, batch, strict=True):
        target.index_add_(0, torch.tensor(row["target_ids"]), torch.tensor(row["target_weights"]))
    return pad([row["input_ids"] for row in batch]) | {"targets": targets}


def _lora(recipe: SftRecipe, student: Student) -> LoraConfig:
    """The marker and label tokens are new, so they are trained whole."""
    config = student.network.config
    return LoraConfig(
        r=recipe.lora_rank,
        lora_alpha=2 * recipe.lora_rank,
        target_modules="all-linear",
        trainable_token_indices=list(range(config.text_tokens, config.vocab_size)),
    )
