"""What the SFT and DPO stages share in driving TRL."""

import json
import math
import os
import random
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch
from transformers import Trainer

from victor_edge.training import hardware
from victor_edge.training.distributed import is_first_process, processes
from victor_edge.training.settings import TrainingRecipe

T = TypeVar("T")

CURVES = "curves.json"
_CHECKPOINTS = ".checkpoints"
_SORTED_TOGETHER = 40


class NoTelemetry:
    """Comes before a TRL trainer among a class's bases."""

    def _send_telemetry(self) -> None:
        """TRL would report each run to the Hugging Face Hub."""


def arguments(recipe: TrainingRecipe, seed: int, out: Path) -> dict[str, Any]:
    """For a data set that is already in the order of `schedule`."""
    # The checkpoints' folder, where TensorBoard would write, is deleted after training.
    os.environ["TENSORBOARD_LOGGING_DIR"] = str(out / "tensorboard")
    on_cpu = hardware.device().type == "cpu"
    return {
        "output_dir": str(out / _CHECKPOINTS),
        "num_train_epochs": 1,
        "train_sampling_strategy": "sequential",
        "per_device_train_batch_size": recipe.batch_size,
        "learning_rate": recipe.learning_rate,
        "lr_scheduler_type": "linear",
        "warmup_steps": 0.05,
        "adam_beta2": 0.98,
        "seed": seed,
        "use_cpu": on_cpu,
        "bf16": hardware.precision() == torch.bfloat16,
        "fp16": hardware.precision() == torch.float16,
        "optim": "adamw_torch_fused",
        "activation_checkpointing": False,
        "dataloader_pin_memory": hardware.device().type == "cuda",
        "ddp_find_unused_parameters": True,
        "remove_unused_columns": False,
        "max_length": None,
        "save_steps": recipe.checkpoint_steps,
        "save_total_limit": 2,
        "logging_steps": max(1, recipe.checkpoint_steps // 4),
        "report_to": recipe.report_to,
    }


def schedule(lengths: Sequence[int] | Sequence[tuple[int, int]], recipe: TrainingRecipe, seed: int) -> list[int]:
    """The rows of all epochs in training order: whole batches of like length, which need little padding, shuffled.

    A length may also be a pair: the layers that the row runs, and its tokens.
    """
    rng, size = random.Random(seed), recipe.batch_size * processes()
    wanted = math.ceil(len(lengths) * recipe.epochs / size) * size
    order: list[int] = []
    while len(order) < wanted:
        order += rng.sample(range(len(lengths)), len(lengths))
    # Within one epoch, or a row's copies would share a batch.
    window = size * max(1, min(_SORTED_TOGETHER, len(lengths) // size))
    scheduled = []
    for start in range(0, wanted, window):
        alike = sorted(order[start : min(start + window, wanted)], key=lengths.__getitem__)
        batches = [alike[first : first + size] for first in range(0, len(alike), size)]
        scheduled += [index for batch in rng.sample(batches, len(batches)) for index in batch]
    return scheduled


def sample(rows: list[T], size: int) -> list[T]:
    return random.Random(0).sample(rows, min(size, len(rows)))


def train(trainer: Trainer, out: Path) -> dict[str, Any]:
    """Goes on from the last whole checkpoint, if a killed run left one. Saves the loss curves in `out`."""
    folder = Path(trainer.args.output_dir)
    # The state file is the last that a checkpoint writes.
    whole = [
        state.parent
        for state in folder.glob("checkpoint-*/trainer_state.json")
        if state.read_bytes()[-2:].strip() == b"}"
    ]
    latest = max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)
    result = trainer.train(resume_from_checkpoint=latest and str(latest))
    if is_first_process():
        history = trainer.state.log_history
        curves = {key: [[log["step"], log[key]] for log in history if key in log] for key in ("loss", "eval_loss")}
        (out / CURVES).write_text(json.dumps(curves))
    return {"steps": result.global_step} | ({"resumed from": latest.name} if latest else {})


def forget_checkpoints(out: Path) -> None:
    shutil.rmtree(out / _CHECKPOINTS, ignore_errors=True)
