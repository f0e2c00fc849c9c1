"""A model file's two tiers, each of which gives a logit for every label of a moment."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from victor_edge.decisions.text import Passage
from victor_edge.model import EngineName, ModelUnavailable
from victor_edge.model.encoding import encode
from victor_edge.model.engine import open_engine
from victor_edge.model.gguf_reader import GGUF
from victor_edge.model.linear import Floats, Linear
from victor_edge.model.manifest import ARRAYS_KEY, head_keys, unpack
from victor_edge.model.tokenizer import build_tokenizer


class Tiers:
    """Any number of threads may use it at once."""

    def __init__(self, path: Path, threads: int, engine: EngineName = "onnxruntime", start: int = 0) -> None:
        self.path, self.start = path, start
        file = GGUF(path, start)
        self.manifest, self.arrays = unpack(file.metadata, path)
        del file.metadata[ARRAYS_KEY]  # Its megabytes make room for the weights.
        self.engine = open_engine(engine, file, threads, self.manifest.exits)
        self._tokenizer = build_tokenizer(file.metadata)
        self._joined: list[Tiers] = []
        if size := self.manifest.joined_bytes:
            if not 0 < size < file.size - start:
                raise ModelUnavailable(f"{path}: the model that was joined to this one is missing")
            # llama.cpp reads only the first model of a file.
            self._joined = Tiers(path, threads, "onnxruntime", file.size - size).models

    @property
    def models(self) -> list["Tiers"]:
        """This model, and those that were joined to it."""
        return [self, *self._joined]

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
        for layer, state in self.pooled_states(passages):
            head, bias = (self.arrays[key] for key in head_keys(moment, layer))
            # vecdot, unlike `@`, wakes no BLAS threads to compete with the engine's.
            yield layer, np.vecdot(head, state) + bias

    def pooled_states(self, passages: list[Passage]) -> Iterator[tuple[int | None, Floats]]:
        """What each head reads, in the order of `network_logits`."""
        ids = encode(passages, self.tokenize, self.manifest.markers)
        for layer, states in self.engine.states_by_exit(ids):
            yield layer, states[-1] if self.manifest.pooling == "last" else states.mean(axis=0)
