"""Gradient preconditioning: each layer learns more slowly along the few directions that all its inputs share.

Adam steps every weight by about the same amount. Along a direction that every token has, those steps add up to a large
shift that is the same for all texts, and drowns what tells them apart. Damped, a model bears a higher learning rate.
"""

from typing import Any

import torch
from transformers import TrainerCallback

_DIRECTIONS = 32
_DAMPING = 0.9


class DampingCallback(TrainerCallback):
    @torch.no_grad()
    def __init__(self, backbone: torch.nn.Module, sample: dict[str, torch.Tensor]) -> None:
        self._directions: dict[torch.nn.Module, torch.Tensor] = {}
        self._before: dict[torch.nn.Module, torch.Tensor] = {}

        def observe(layer: torch.nn.Module, inputs: tuple[torch.Tensor]) -> None:
            tokens = inputs[0][sample["attention_mask"].bool()]
            self._directions[layer] = torch.svd_lowrank(tokens, min(_DIRECTIONS, *tokens.shape), niter=4)[2]

        layers = [part for part in backbone.modules() if isinstance(part, torch.nn.Linear)]
        hooks = [layer.register_forward_pre_hook(observe) for layer in layers if layer.weight.requires_grad]
        backbone(**sample)
        for hook in hooks:
            hook.remove()

    @torch.no_grad()
    def on_pre_optimizer_step(self, *_: Any, **__: Any) -> None:
        """Damps the gradient, so that the shared directions do not set Adam's scale."""
        for layer, directions in self._directions.items():
            if layer.weight.grad is None:  # The batch stopped at an exit below it.
                continue
            self._directions[layer] = directions = directions.to(layer.weight)
            layer.weight.grad.addmm_(layer.weight.grad @ directions, directions.T, alpha=-_DAMPING)
            self._before[layer] = layer.weight @ directions

    @torch.no_grad()
    def on_optimizer_step(self, *_: Any, **__: Any) -> None:
        """Damps the step too, since Adam rescales each weight on its own."""
        while self._before:
            layer, before = self._before.popitem()
            directions = self._directions[layer]
            layer.weight.addmm_(layer.weight @ directions - before, directions.T, alpha=-_DAMPING)
