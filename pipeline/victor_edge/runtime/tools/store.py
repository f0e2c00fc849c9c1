"""Tools' embeddings on disk, so that a new process need not compute them again.

Each file holds a batch, is written once and is put in place whole, so processes need no lock. No text is stored.
"""

import hashlib
import json
import logging
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from victor_edge.decisions.catalog import Tool
from victor_edge.files.atomic import replacing
from victor_edge.model.linear import Floats
from victor_edge.runtime.settings import cache_folder

logger = logging.getLogger("victor_edge")

_VERSION = 1
"""Raise this when a tool is read differently."""
_MOST_BYTES = 300_000_000
_MOST_FILES = 400


class Stored(NamedTuple):
    vector: Floats
    tokens: np.ndarray


class EmbeddingStore:
    """A disk that cannot be read or written, or a damaged file, only costs time."""

    def __init__(self, retriever_id: str) -> None:
        self._retriever_id = retriever_id

    def key(self, tool: Tool) -> str:
        text = json.dumps([_VERSION, self._retriever_id, tool.name, tool.description, tool.arguments], default=str)
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def load(self, keys: Collection[str]) -> dict[str, Stored]:
        """What is stored for any of the keys."""
        found: dict[str, Stored] = {}
        missing = set(keys)
        for path, _ in _newest_first():
            if not missing:
                break
            try:
                found |= _read(path, missing)
            except Exception as error:
                logger.debug("tool index: cannot read %s: %r", path, error)
            missing -= found.keys()
        return found

    def save(self, embeddings: Mapping[str, Stored]) -> None:
        name = hashlib.sha256("".join(embeddings).encode()).hexdigest()[:32]
        vectors, tokens = zip(*embeddings.values(), strict=True)
        try:
            _folder().mkdir(0o700, parents=True, exist_ok=True)
            with replacing(_folder() / f"{name}.npz", private=True) as draft, draft.open("wb") as file:
                lengths = list(map(len, tokens))
                np.savez(file, keys=list(embeddings), vectors=vectors, tokens=np.concatenate(tokens), lengths=lengths)
            _prune()
        except (OSError, RuntimeError) as error:
            logger.debug("tool index: not stored: %r", error)


def _folder() -> Path:
    return cache_folder() / "tools"


def _read(path: Path, wanted: set[str]) -> dict[str, Stored]:
    with path.open("rb") as file, np.load(file) as arrays:
        keys = arrays["keys"].tolist()
        if wanted.isdisjoint(keys):
            return {}
        tokens = np.split(arrays["tokens"], np.cumsum(arrays["lengths"])[:-1])
        rows = zip(keys, arrays["vectors"], tokens, strict=True)
        found = {key: Stored(vector, states) for key, vector, states in rows if key in wanted}
    with suppress(OSError):
        os.utime(path)  # What is in use is pruned last.
    return found


def _newest_first() -> list[tuple[Path, os.stat_result]]:
    """Batches, and the drafts that killed processes left."""
    files = []
    with suppress(OSError, RuntimeError):
        for path in _folder().glob("*.npz*"):
            with suppress(FileNotFoundError):
                files.append((path, path.stat()))
    return sorted(files, key=lambda file: file[1].st_mtime_ns, reverse=True)


def _prune() -> None:
    total = 0
    for count, (path, stat) in enumerate(_newest_first(), 1):
        total += stat.st_size
        if total > _MOST_BYTES or count > _MOST_FILES:
            path.unlink(missing_ok=True)
