"""A model in training: its network, its vocabulary and its manifest."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from tqdm import tqdm
from transformers import AutoConfig

from victor_edge.decisions.text import Passage
from victor_edge.model.encoding import encode
from victor_edge.model.linear import Floats
from victor_edge.model.manifest import Manifest
from victor_edge.training import vocabulary
from victor_edge.training.network import Network, pad
from victor_edge.training.rows import Row

_PREDICTION_BATCH = 32


@dataclass
class Student:
    network: Network
    tokenizer: Tokenizer
    manifest: Manifest

    @classmethod
    def load(cls, folder: Path) -> "Student":
        return cls(
            Network.from_pretrained(folder, config=AutoConfig.from_pretrained(folder), dtype=torch.float32),
            Tokenizer.from_file(str(folder / "tokenizer.json")),
            Manifest.read(folder),
        )

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(folder)
        self.tokenizer.save(str(folder / "tokenizer.json"))
        self.manifest.write(folder)

    @cached_property
    def tokenize(self) -> Callable[[str], list[int]]:
        return vocabulary.in_llama_cpp(self.tokenizer).tokenize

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
