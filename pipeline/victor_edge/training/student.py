"""The model in PyTorch: a Llama that attends both ways and predicts its label tokens from its mean state."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm
from transformers import LlamaConfig, LlamaForCausalLM
from transformers.modeling_outputs import CausalLMOutput

from victor_edge.decisions.text import Passage
from victor_edge.runtime.embedded.encoding import encode
from victor_edge.runtime.embedded.linear import Floats
from victor_edge.runtime.embedded.manifest import Manifest
from victor_edge.training.rows import Row

_PREDICTION_BATCH = 32


class Network(LlamaForCausalLM):
    """Its vocabulary is `config.text_tokens` tokens of text, then the markers and labels."""

    def __init__(self, config: LlamaConfig) -> None:
        super().__init__(config)
        self.lm_head.bias = torch.nn.Parameter(torch.zeros(config.vocab_size))
        self.model.register_buffer("center", torch.zeros(config.hidden_size))
        # A hook, because TRL's DPO calls the backbone directly.
        self.model.register_forward_hook(_pool, with_kwargs=True)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor, **_: Any) -> CausalLMOutput:
        """One logit for each row and token."""
        state = self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state[:, 0]
        text, special = self.lm_head.weight.tensor_split([self.config.text_tokens])
        # Looked up by name, since LoRA wraps the head and does not pass its bias on.
        bias = next(tensor for name, tensor in self.lm_head.named_parameters() if name.endswith("bias"))
        # The head is tied to the input embeddings, and predicting rationales must not drag those of rare words about.
        return CausalLMOutput(logits=torch.cat([state @ text.detach().T, state @ special.T], 1) + bias)


def _pool(backbone: torch.nn.Module, args: Any, kwargs: dict[str, Any], output: Any) -> Any:
    """Gives every position the mean state of the attended ones, as llama.cpp's mean pooling does, less the center.

    What all texts share is four times as large as what tells them apart, and would dominate the head's gradient.
    """
    states, mask = output.last_hidden_state, kwargs["attention_mask"].unsqueeze(-1)
    pooled = (states * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True)
    output.last_hidden_state = (pooled - backbone.center).expand_as(states)
    return output


@dataclass
class Student:
    network: Network
    tokenizer: Tokenizer
    manifest: Manifest

    @classmethod
    def load(cls, folder: Path) -> "Student":
        return cls(
            Network.from_pretrained(folder, dtype=torch.float32),
            Tokenizer.from_file(str(folder / "tokenizer.json")),
            Manifest.read(folder),
        )

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(folder)
        self.tokenizer.save(str(folder / "tokenizer.json"))
        self.manifest.write(folder)

    def tokenize(self, text: str) -> list[int]:
        return self.tokenizer.encode(text).ids

    def encode(self, passages: list[Passage]) -> list[int]:
        return encode(passages, self.tokenize, self.manifest.markers)

    @torch.no_grad()
    def predict(self, rows: list[Row]) -> list[Floats]:
        """For each row, the logits of its moment's labels."""
        self.network.eval()
        ids = [self.encode(row.passages) for row in rows]
        order = sorted(range(len(rows)), key=lambda index: len(ids[index]))
        found = {}
        for start in tqdm(range(0, len(rows), _PREDICTION_BATCH), "predicting", leave=False):
            batch = order[start : start + _PREDICTION_BATCH]
            inputs = {name: x.to(self.network.device) for name, x in pad([ids[index] for index in batch]).items()}
            for index, logits in zip(batch, self.network(**inputs).logits.float().cpu().numpy(), strict=True):
                found[index] = np.take(logits, self.manifest.label_tokens(rows[index].moment.name))
        return [found[index] for index in range(len(rows))]


def pad(rows: list[list[int]]) -> dict[str, torch.Tensor]:
    ids = pad_sequence([torch.tensor(row, dtype=torch.long) for row in rows], batch_first=True, padding_value=-1)
    return {"input_ids": ids.clamp(min=0), "attention_mask": (ids >= 0).long()}
