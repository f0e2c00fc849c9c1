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
_ASCII_WORD = re.compile(_WORD.pattern.encode())
# NumPy would turn a scalar into such an array at each use, which takes longer than the arithmetic.
_MIX, _SHIFT, _HALF = (np.array(number, np.uint32) for number in (0x9E3779B1, 3, 16))
_INTERCEPT = np.zeros(1, np.uint32)
_BLOCK_KEYS = np.arange(BUCKETS, dtype=np.uint32) << _HALF
_FIRST_WORDS, _LAST_WORDS = 6, 20
# A passage that gets fewer tokens than this is background: its words count for less, and its characters not at all.
_MAIN_PASSAGE_TOKENS = 48
_BACKGROUND_WEIGHT = 0.7

Floats = NDArray[np.float32]
Hashes = NDArray[np.uint32]


class Features(NamedTuple):
    """The buckets that a moment hits. Each block of them is normalized alone, so that no passage drowns another."""

    buckets: NDArray[np.intp]
    hits: Floats
    blocks: NDArray[np.intp]
    block_weights: Floats

    def weighted(self, idf: NDArray[np.floating]) -> Floats:
        values = (1 + np.log(self.hits)) * idf.take(self.buckets)
        norms = np.sqrt(np.bincount(self.blocks, values * values))
        return (values * self.block_weights.take(self.blocks) / norms.take(self.blocks)).astype(np.float32)


def count(passages: list[Passage]) -> Features:
    blocks: list[tuple[list[Hashes], float]] = [([_INTERCEPT], 1.0)]
    for name, text, head, tail in passages:
        salt, words = crc32(name.encode()), _hash_words(text)
        if head + tail < _MAIN_PASSAGE_TOKENS:
            blocks.append((_grams(words, 2, salt), _BACKGROUND_WEIGHT))
            continue
        characters = np.frombuffer(f" {text} ".encode(), np.uint8).astype(np.uint32)
        edges = _grams(words[:_FIRST_WORDS], 2, salt + 1) + _grams(words[-_LAST_WORDS:], 2, salt + 2)
        blocks += [(_grams(words, 2, salt), 1.0), (_grams(characters, 5, salt)[2:], 1.0), (edges, 1.0)]
    # A key has its block in the high half and its bucket in the low half, so one sort counts all blocks.
    keys = np.concatenate([hashes for grams, _ in blocks for hashes in grams]) >> _HALF
    keys |= _BLOCK_KEYS[: len(blocks)].repeat([sum(map(len, grams)) for grams, _ in blocks])
    found, hits = _count_equal(keys)
    weights = np.array([weight for _, weight in blocks], np.float32)
    return Features(found & (BUCKETS - 1), hits, found >> 16, weights)


def _hash_words(text: str) -> Hashes:
    words = _ASCII_WORD.findall(text.encode()) if text.isascii() else map(str.encode, _WORD.findall(text))
    return np.fromiter(map(crc32, words), np.uint32)


def _grams(units: Hashes, longest: int, salt: int) -> list[Hashes]:
    """The hashes of all n-grams, for each n up to `longest`."""
    grams = [(units ^ np.array(salt, np.uint32)) * _MIX]
    for n in range(1, longest):
        grams.append(((grams[-1][:-1] >> _SHIFT) + units[n:]) * _MIX)
    return grams


def _count_equal(keys: Hashes) -> tuple[NDArray[np.intp], Floats]:
    """As `np.unique` with counts, in a third of its time."""
    keys = np.sort(keys)
    is_edge = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
    [edges] = is_edge.nonzero()
    return keys.take(edges[:-1]).astype(np.intp), (edges[1:] - edges[:-1]).astype(np.float32)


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
        # einsum, unlike `@`, wakes no BLAS threads to compete with the engine's.
        rows = self.weights.take(counts.buckets, axis=0).astype(np.float32)
        return np.einsum("b,bl->l", counts.weighted(self.idf), rows) * self.scales
