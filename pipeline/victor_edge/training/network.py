"""The model in PyTorch: a BERT or a Llama, with a head that scores every label from one pooled state.

An encoder pools the mean of its states, and may have early heads. A causal decoder is read at the context's last token.
"""

from functools import partial
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from transformers import BertModel, GenerationConfig, LlamaModel, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

BACKBONES = {"bert": partial(BertModel, add_pooling_layer=False), "llama": LlamaModel}
# Dropout is slow on a CPU, and the base model's special tokens are gone.
SETTINGS = {
    "use_cache": False,
    "tie_word_embeddings": True,
    "hidden_dropout_prob": 0.0,
    "attention_probs_dropout_prob": 0.0,
    "pad_token_id": None,
    "bos_token_id": None,
    "eos_token_id": None,
}
_NO_ATTENTION = -1e4


class Head(nn.Linear):
    """Reads standardized states: what all texts share is several times as large as what tells them apart."""

    center: torch.Tensor
    spread: torch.Tensor

    def __init__(self, width: int, labels: int) -> None:
        super().__init__(width, labels)
        self.register_buffer("center", torch.zeros(width))
        self.register_buffer("spread", torch.ones(()))

    def reset_parameters(self) -> None:
        """A new head has no opinion."""
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def standardized(self, states: torch.Tensor) -> torch.Tensor:
        return (states.float() - self.center) / self.spread

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        with torch.autocast(states.device.type, enabled=False):
            return super().forward(self.standardized(states))

    @torch.no_grad()
    def folded(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The weight and bias that give the same logits from raw states."""
        weight = self.weight / self.spread
        return weight, self.bias - weight @ self.center

    @torch.no_grad()
    def standardize_on(self, states: torch.Tensor) -> None:
        """Takes the center and spread of a sample, and changes no logit."""
        weight, bias = self.folded()
        self.center = states.mean(0)
        self.spread = (states - self.center).square().mean().sqrt().clamp(min=1e-3)
        self.weight.copy_(weight * self.spread)
        self.bias.copy_(bias + weight @ self.center)


class NetworkOutput(NamedTuple):
    logits: torch.Tensor
    """By head, row and label. The final head is last."""
    pooled: torch.Tensor
    """By head and row, the state that the head read."""
    states: torch.Tensor
    """Each token's last hidden state."""


class Network(PreTrainedModel):
    """`exits` are the layers, counted from one, that have an early head."""

    _supports_sdpa = True

    def __init__(self, config: PreTrainedConfig) -> None:
        # On a CPU, plain attention trains half as fast again as the fused kernel.
        config._attn_implementation = "sdpa" if torch.cuda.is_available() else "eager"
        super().__init__(config)
        self.backbone = BACKBONES[config.model_type](config)
        # Frozen vectors keep the languages aligned, and the words that the data lacks beside those that it has.
        self.backbone.get_input_embeddings().requires_grad_(False)
        self.exits: list[int] = []
        self.heads = nn.ModuleList()
        self.generation_config = GenerationConfig()  # TRL writes to it.
        self.all_tied_weights_keys: dict[str, str] = {}

    def new_heads(self, labels: int, exits: list[int]) -> None:
        self.exits = exits
        self.heads = nn.ModuleList(Head(self.config.hidden_size, labels) for _ in range(len(exits) + 1))

    def read(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        context_mask: torch.Tensor | None = None,
        depth: int | None = None,
    ) -> NetworkOutput:
        """`context_mask` leaves out the reasoning that follows a decoder's context in training.

        `depth` stops an encoder at that exit, whose head is then the last.
        """
        pooled, states = self._pool(input_ids, attention_mask, context_mask, depth)
        logits = torch.stack([head(state) for head, state in zip(self.heads, pooled, strict=False)])
        return NetworkOutput(logits, pooled, states)

    def forward(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        context_mask: torch.Tensor | None = None,
        depth: int | None = None,
        **_: Any,
    ) -> dict[str, torch.Tensor]:
        return self.read(input_ids, attention_mask, context_mask, depth)._asdict()

    def base_model(self, input_ids: torch.Tensor, attention_mask: torch.Tensor, **_: Any) -> BaseModelOutput:
        """TRL's DPO scores a completion from this and `get_output_embeddings`. Ours is one label, at any position."""
        pooled, states = self._pool(input_ids, attention_mask)
        return BaseModelOutput(self.heads[-1].standardized(pooled[-1]).unsqueeze(1).expand_as(states))

    def get_input_embeddings(self) -> nn.Embedding:
        return self.backbone.get_input_embeddings()

    def get_output_embeddings(self) -> Head:
        return self.heads[-1]

    def _pool(
        self,
        input_ids: torch.Tensor,
        attention_mask: torch.Tensor,
        context_mask: torch.Tensor | None = None,
        depth: int | None = None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if self.config.is_causal:
            states = self.backbone(input_ids, attention_mask=attention_mask).last_hidden_state
            lengths = (attention_mask if context_mask is None else context_mask).sum(1)
            return states[torch.arange(len(states)), lengths - 1].float().unsqueeze(0), states

        states = self.backbone.embeddings(input_ids)
        unseen = (1 - attention_mask[:, None, None, :]) * _NO_ATTENTION
        shares = (attention_mask / attention_mask.sum(1, keepdim=True)).unsqueeze(-1)
        pooled = []
        for number, layer in enumerate(self.backbone.encoder.layer[:depth], 1):
            states = layer(states, unseen)
            if number in (*self.exits, self.config.num_hidden_layers):
                pooled.append((states.float() * shares).sum(1))
        return torch.stack(pooled), states


def pad(rows: list[list[int]]) -> dict[str, torch.Tensor]:
    ids = pad_sequence([torch.tensor(row, dtype=torch.long) for row in rows], batch_first=True, padding_value=-1)
    return {"input_ids": ids.clamp(min=0), "attention_mask": (ids >= 0).long()}
