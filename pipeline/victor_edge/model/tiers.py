"""A model file's two tiers, each of which gives a logit for every label of a moment."""

from pathlib import Path

import numpy as np

from victor_edge.decisions.text import Passage
from victor_edge.model.encoding import encode
from victor_edge.model.linear import Floats, Linear
from victor_edge.model.llama import Llama
from victor_edge.model.manifest import unpack


class Tiers:
    def __init__(self, path: Path, threads: int) -> None:
        self.llama = Llama(path, threads)
        self.manifest, self.arrays = unpack(self.llama.metadata, path)

    def linear(self, moment: str, passages: list[Passage]) -> Floats:
        return Linear.of(moment, self.arrays).scores(passages)

    def network(self, moment: str, passages: list[Passage]) -> Floats:
        """The label tokens' logits, averaged over the context's positions. One thread at a time."""
        state = self.llama.pooled(encode(passages, self.llama.tokenize, self.manifest.markers))
        return np.einsum("lw,w->l", self.arrays[f"{moment}.head"], state) + self.arrays[f"{moment}.bias"]
