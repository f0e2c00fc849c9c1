"""A model in training: its network, its vocabulary and its manifest."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from tqdm import tqdm
from transformers import AutoConfig, PreTrainedTokenizerFast

from victor_edge.decisions.text import Passage
from victor_edge.model.encoding import encode
from victor_edge.model.linear import Floats
from victor_edge.model.manifest import Manifest
from victor_edge.model.tokenizer import build_tokenizer
from victor_edge.training import hardware
from victor_edge.training.network import Network, pad
from victor_edge.training.rows import Row
from victor_edge.training.vocabulary import Vocabulary

_PREDICTION_BATCH = 32


@dataclass
class Student:
    network: Network
    vocabulary: Vocabulary
    manifest: Manifest

    @classmethod
    def load(cls, folder: Path) -> Self:
        manifest, network = Manifest.read(folder), Network(AutoConfig.from_pretrained(folder))
        network.backbone.load_state_dict(load_file(folder / "model.safetensors"))
        heads = load_file(folder / "heads.safetensors")
        network.new_heads(len(heads["0.bias"]), manifest.exits)
        network.heads.load_state_dict(heads)
        return cls(network, Vocabulary.model_validate_json((folder / "vocabulary.json").read_bytes()), manifest)

    def save(self, folder: Path) -> None:
        """`AutoModel` and `AutoTokenizer` load the folder. The heads lie beside the backbone, in their own file."""
        self.network.backbone.save_pretrained(folder)
        self.processing_class().save_pretrained(folder)
        save_file(self.network.heads.state_dict(), folder / "heads.safetensors")
        (folder / "vocabulary.json").write_text(self.vocabulary.model_dump_json(), encoding="utf-8")
        self.manifest.write(folder)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        """The runtime's own."""
        return build_tokenizer(self.vocabulary.metadata({}))

    def processing_class(self) -> PreTrainedTokenizerFast:
        """TRL insists on a tokenizer with these tokens, though it is given ids."""
        filler, copy = self.tokenizer.id_to_token(0), Tokenizer.from_str(self.tokenizer.to_str())
        return PreTrainedTokenizerFast(tokenizer_object=copy, pad_token=filler, eos_token=filler)

    def tokenize(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def encode(self, passages: list[Passage]) -> list[int]:
        return encode(passages, self.tokenize, self.manifest.markers)

    def predict(self, rows: list[Row]) -> list[Floats]:
        """For each row, the final head's logits of its moment's labels."""
        if not rows:
            return []
        weight, bias = (tensor.cpu().numpy() for tensor in self.network.heads[-1].folded())
        logits = self.pooled_states(rows)[-1] @ weight.T + bias
        return [found[self.manifest.label_tokens(row.moment.name)] for row, found in zip(rows, logits, strict=True)]

    @torch.no_grad()
    def pooled_states(self, rows: list[Row]) -> Floats:
        """By head and row, the state that the head reads."""
        self.network.to(hardware.device()).eval()
        ids = [self.encode(row.passages) for row in rows]
        order = sorted(range(len(rows)), key=lambda index: len(ids[index]))
        states = np.empty((len(self.network.heads), len(rows), self.network.config.hidden_size), np.float32)
        for start in tqdm(range(0, len(rows), _PREDICTION_BATCH), "predicting", leave=False, disable=None):
            batch = order[start : start + _PREDICTION_BATCH]
            inputs = {name: x.to(self.network.device) for name, x in pad([ids[index] for index in batch]).items()}
            with hardware.autocast():
                states[:, batch] = self.network.read(**inputs).pooled.cpu().numpy()
        return states
