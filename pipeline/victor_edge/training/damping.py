"""Slowing each layer's learning along the few directions that all its inputs share.

Adam steps every weight by about the same amount. Along a direction that every token has, those steps add up to a large
shift that is the same for all texts. It soon drowns what tells them apart, and the network stops learning.
"""

from typing import Any

import torch
from transformers import TrainerCallback

_DIRECTIONS = 8
_DAMPING = 0.9


class DampSharedDirections(TrainerCallback):
    @torch.no_grad()
    def __init__(self, backbone: torch.nn.Module, sample: dict[str, torch.Tensor]) -> None:
        self._directions: dict[torch.nn.Module, torch.Tensor] = {}
        self._before: dict[torch.nn.Module, torch.Tensor] = {}

        def observe(layer: torch.nn.Module, inputs: tuple[torch.Tensor]) -> None:
            self._directions[layer] = torch.svd_lowrank(inputs[0][sample["attention_mask"].bool()], _DIRECTIONS, 4)[2]

        hooks = [m.register_forward_pre_hook(observe) for m in backbone.modules() if isinstance(m, torch.nn.Linear)]
        backbone(**sample)
        for hook in hooks:
            hook.remove()

    @torch.no_grad()
    def on_pre_optimizer_step(self, *_: Any, **__: Any) -> None:
        """Damps the gradient, so that the shared directions do not set Adam's scale."""
        for layer, directions in self._directions.items():
            self._directions[layer] = directions = directions.to(layer.weight)
            layer.weight.grad.addmm_(layer.weight.grad @ directions, directions.T, alpha=-_DAMPING)
            self._before[layer] = layer.weight @ directions

    @torch.no_grad()
    def on_optimizer_step(self, *_: Any, **__: Any) -> None:
        """Damps the step too, since Adam rescales each weight on its own."""
        for layer, directions in self._directions.items():
            layer.weight.addmm_(layer.weight @ directions - self._before[layer], directions.T, alpha=-_DAMPING)
