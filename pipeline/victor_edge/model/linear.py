"""The linear tier: TF-IDF over hashed n-grams. Hashing keeps users' words out of the model file."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from victor_edge.decisions.text import Passage

BUCKETS = 1 << 16

_WORD = re.compile(r"\w+|[^\w ]")
_MIX = np.uint32(0x9E3779B1)
_FIRST_WORDS, _LAST_WORDS = 6, 20
# A passage that gets fewer tokens than this is background: its words count for less, and its characters not at all.
_MAIN_PASSAGE_TOKENS = 48
_BACKGROUND_WEIGHT = 0.7

Floats = NDArray[np.float32]


class Features(NamedTuple):
    """The buckets that a moment hits. Each block of them is normalized alone, so that no passage drowns another."""

    buckets: NDArray[np.intp]
    hits: Floats
    blocks: NDArray[np.intp]
    block_weights: Floats

    def weighted(self, idf: NDArray[np.floating]) -> Floats:
        values = (1 + np.log(self.hits)) * idf[self.buckets]
        norms = np.sqrt(np.bincount(self.blocks, values * values))
        return (values * self.block_weights[self.blocks] / norms[self.blocks]).astype(np.float32)


def count(passages: list[Passage]) -> Features:
    blocks: list[tuple[list[NDArray[np.uint32]], float]] = [([np.zeros(1, np.uint32)], 1.0)]  # The intercept.
    for name, text, head, tail in passages:
        salt = crc32(name.encode())
        words = np.array([crc32(word.encode()) for word in _WORD.findall(text)], np.uint32)
        if head + tail < _MAIN_PASSAGE_TOKENS:
            blocks.append((_grams(words, 2, salt), _BACKGROUND_WEIGHT))
            continue
        characters = np.frombuffer(f" {text} ".encode(), np.uint8).astype(np.uint32)
        edges = _grams(words[:_FIRST_WORDS], 2, salt + 1) + _grams(words[-_LAST_WORDS:], 2, salt + 2)
        blocks += [(_grams(words, 2, salt), 1.0), (_grams(characters, 5, salt)[2:], 1.0), (edges, 1.0)]
    keys = [np.concatenate(grams) >> 16 | np.uint32(block << 16) for block, (grams, _) in enumerate(blocks)]
    found, hits = np.unique(np.concatenate(keys).astype(np.intp), return_counts=True)
    weights = np.array([weight for _, weight in blocks], np.float32)
    return Features(found % BUCKETS, hits.astype(np.float32), found // BUCKETS, weights)


def _grams(units: NDArray[np.uint32], longest: int, salt: int) -> list[NDArray[np.uint32]]:
    """The hashes of all n-grams, for each n up to `longest`."""
    grams = [(units ^ np.uint32(salt)) * _MIX]
    for n in range(1, longest):
        grams.append(((grams[-1][:-1] >> 3) + units[n:]) * _MIX)
    return grams


class Linear(NamedTuple):
    """One moment's weights: a row for each bucket and a column for each label, as int8 times the column's scale."""

    idf: NDArray[np.float16]
    weights: NDArray[np.int8]
    scales: Floats

    @classmethod
    def of(cls, moment: str, arrays: Mapping[str, NDArray]) -> "Linear":
        return cls(*(arrays[f"{moment}.{name}"] for name in cls._fields))

    def arrays(self, moment: str) -> dict[str, NDArray]:
        return {f"{moment}.{name}": array for name, array in self._asdict().items()}

    def scores(self, passages: list[Passage]) -> Floats:
        counts = count(passages)
        # einsum, unlike `@`, wakes no BLAS threads to compete with llama.cpp's.
        rows = self.weights.take(counts.buckets, axis=0).astype(np.float32)
        return np.einsum("b,bl->l", counts.weighted(self.idf), rows) * self.scales
