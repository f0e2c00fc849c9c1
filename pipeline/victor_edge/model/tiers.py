"""A model file's two tiers, each of which gives a logit for every label of a moment."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from victor_edge.decisions.text import Passage
from victor_edge.model import EngineName
from victor_edge.model.encoding import encode
from victor_edge.model.engine import open_engine
from victor_edge.model.gguf_reader import GGUF
from victor_edge.model.linear import Floats, Linear
from victor_edge.model.manifest import ARRAYS_KEY, unpack
from victor_edge.model.tokenizer import build_tokenizer


class Tiers:
    """Any number of threads may use it at once."""

    def __init__(self, path: Path, threads: int, engine: EngineName = "onnxruntime") -> None:
        file = GGUF(path)
        self.manifest, self.arrays = unpack(file.metadata, path)
        del file.metadata[ARRAYS_KEY]  # Its megabytes make room for the weights.
        self.engine = open_engine(engine, file, threads, self.manifest.exits)
        self._tokenizer = build_tokenizer(file.metadata)

    def tokenize(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def linear(self, moment: str, passages: list[Passage]) -> Floats:
        return Linear.of(moment, self.arrays).scores(passages)

    def network(self, moment: str, passages: list[Passage]) -> Floats:
        """The logits after the last layer."""
        return dict(self.network_logits(moment, passages))[None]

    def network_logits(self, moment: str, passages: list[Passage]) -> Iterator[tuple[int | None, Floats]]:
        """The layer and logits of each early exit, and then None with the final logits.

        Layers run only as far as the caller reads.
        """
        ids = encode(passages, self.tokenize, self.manifest.markers)
        for layer, states in self.engine.states_by_exit(ids):
            state = states[-1] if self.manifest.pooling == "last" else states.mean(axis=0)
            suffix = f"@{layer}" if layer else ""
            head, bias = self.arrays[f"{moment}.head{suffix}"], self.arrays[f"{moment}.bias{suffix}"]
            # vecdot, unlike `@`, wakes no BLAS threads to compete with the engine's.
            yield layer, np.vecdot(head, state) + bias
