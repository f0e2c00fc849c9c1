"""Training with the weights rounded as Q4_0 will round them, so that quantizing costs nothing more."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from transformers import TrainerCallback, TrainerState

_BLOCK = 32


def q4_0(weight: torch.Tensor) -> torch.Tensor:
    blocks = weight.reshape(-1, _BLOCK)
    step = blocks.gather(1, blocks.abs().argmax(1, keepdim=True)) / -8
    levels = (blocks * step.reciprocal().nan_to_num(0, 0, 0) + 8.5).floor_().clamp_(0, 15) - 8
    return (levels * step.half()).reshape_as(weight)


@contextmanager
def rounded(network: torch.nn.Module) -> Iterator[None]:
    exact = {weight: weight.data for weight in network.model.layers.parameters() if weight.ndim == 2}
    for weight, data in exact.items():
        weight.data = q4_0(data)
    try:
        yield
    finally:
        for weight, data in exact.items():
            weight.data = data


class RoundWeights(TrainerCallback):
    """For the last `share` of the steps, takes gradients at the rounded weights and applies them to the exact ones."""

    def __init__(self, network: torch.nn.Module, share: float) -> None:
        self._network, self._share = network, share
        self._rounding = ExitStack()

    def on_step_begin(self, args: Any, state: TrainerState, control: Any, **_: Any) -> None:
        if state.global_step >= state.max_steps * (1 - self._share):
            self._rounding.enter_context(rounded(self._network))

    def on_pre_optimizer_step(self, *_: Any, **__: Any) -> None:
        self._rounding.close()
