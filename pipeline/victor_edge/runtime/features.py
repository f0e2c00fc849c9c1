"""Hashed n-grams of a moment: the linear tier's input. Hashing keeps users' words out of the model file."""

import re
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from victor_edge.decisions.text import Passage

BUCKETS = 1 << 16
BLOCKS = 3
"""Words, characters, and the words at a passage's ends. Each is normalized alone, so that none drowns the others."""

_WORD = re.compile(r"\w+|[^\w ]")
_MIX = np.uint32(0x9E3779B1)
_FIRST_WORDS, _LAST_WORDS = 6, 20

Hashes = NDArray[np.uint32]


def _grams(units: Hashes, longest: int, salt: int) -> list[Hashes]:
    """The hashes of all n-grams, for each n up to `longest`."""
    grams = [(units ^ np.uint32(salt)) * _MIX]
    for n in range(1, longest):
        grams.append(((grams[-1][:-1] >> np.uint32(3)) + units[n:]) * _MIX)
    return grams


def count(passages: list[Passage]) -> list[tuple[NDArray[np.intp], NDArray[np.float32]]]:
    """For each block, the buckets that are hit and their damped counts."""
    words, chars, edges = ([np.empty(0, np.uint32)] for _ in range(BLOCKS))
    for name, text, head, tail in passages:
        if not text:
            continue
        salt = crc32(name.encode())
        units = np.array([crc32(word.encode()) for word in _WORD.findall(text)], np.uint32)
        words += _grams(units, 2, salt)
        if head + tail > 30:
            chars += _grams(np.frombuffer(f" {text} ".encode(), np.uint8).astype(np.uint32), 5, salt)[2:]
            edges += _grams(units[:_FIRST_WORDS], 2, salt + 1) + _grams(units[-_LAST_WORDS:], 2, salt + 2)
    counted = (np.unique(np.concatenate(block) >> np.uint32(16), return_counts=True) for block in (words, chars, edges))
    return [(buckets.astype(np.intp), 1 + np.log(hits, dtype=np.float32)) for buckets, hits in counted]
