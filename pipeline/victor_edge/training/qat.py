"""Quantization-aware training (QAT): gradients are taken at the weights as Q4_0 will round them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from transformers import TrainerCallback, TrainerState

_BLOCK = 32


def q4_0(weight: torch.Tensor) -> torch.Tensor:
    blocks, step = _blocks(weight)
    scaled = blocks * step.reciprocal().nan_to_num(0, 0, 0)
    levels = scaled.add_(8.5).floor_().clamp_(0, 15).sub_(8)
    return levels.mul_(step.half().float()).reshape_as(weight)


def _blocks(weight: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The blocks that share a scale, and the distance between each one's levels."""
    blocks = weight.reshape(-1, _BLOCK)
    least, most = blocks.amin(1, keepdim=True), blocks.amax(1, keepdim=True)
    return blocks, torch.where(most > -least, most, least) / -8


def _matrices(network: torch.nn.Module) -> list[torch.nn.Parameter]:
    return [layer.weight for layer in network.backbone.modules() if isinstance(layer, torch.nn.Linear)]


@contextmanager
def rounded(network: torch.nn.Module) -> Iterator[None]:
    exact = {weight: weight.data for weight in _matrices(network)}
    for weight, data in exact.items():
        weight.data = q4_0(data)
    try:
        yield
    finally:
        for weight, data in exact.items():
            weight.data = data


class QatCallback(TrainerCallback):
    """For the last `share` of the steps, takes gradients at the rounded weights and applies them to the exact ones."""

    def __init__(self, network: torch.nn.Module, share: float) -> None:
        self._network, self._share = network, share
        self._rounding = ExitStack()

    def on_step_begin(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        if state.global_step >= state.max_steps * (1 - self._share):
            self._rounding.enter_context(rounded(self._network))

    def on_pre_optimizer_step(self, *_: Any, **__: Any) -> None:
        self._rounding.close()
