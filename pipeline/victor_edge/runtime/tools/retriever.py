"""The retriever's GGUF: a sentence encoder, with what was learned about tools in its metadata."""

import json
from collections import Counter
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from victor_edge.decisions.catalog import Tool
from victor_edge.decisions.tool_selection import stems
from victor_edge.model import ModelUnavailable
from victor_edge.model.engine import EngineName, open_engine
from victor_edge.model.gguf_reader import GGUF
from victor_edge.model.linear import Floats
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.runtime.tools.confidence import SelectionCalibration
from victor_edge.runtime.tools.language import is_english
from victor_edge.runtime.tools.reader import Piece, Reader
from victor_edge.runtime.tools.usage import Toolset

FORMAT_VERSION = 1
LEARNED_KEY = "victor_edge.retriever"
SHIPPED_RETRIEVER = SHIPPED.with_name("retriever.gguf")

NAME_WEIGHT = 0.4
"""A long description drowns a tool's name, so that is read again alone."""
_TOKEN_BUDGET = 144
"""What all passes over one request may read together. This bounds the latency."""
_PASS_TOKENS = 8
"""What a further pass costs before it reads anything."""
_MOST_CLAUSES = 10
_BYTE_SCALE = 256


class Learned(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    format_version: int = FORMAT_VERSION
    adapter: bytes = b""
    """A square float16 matrix that each pooled vector is multiplied by."""
    calibration: SelectionCalibration = Field(default_factory=SelectionCalibration)
    toolsets: dict[str, Toolset] = Field(default_factory=dict)


class Embedding(NamedTuple):
    """A tool, a request or a clause, in the three forms in which they are compared."""

    vector: Floats
    tokens: np.ndarray
    """The state of each token that carries meaning, as int8: a large catalog holds many."""
    stems: Counter[str]


class Retriever:
    """Any number of threads may use it at once."""

    def __init__(
        self, path: Path, threads: int, learned: Learned | None = None, engine: EngineName = "onnxruntime"
    ) -> None:
        file = GGUF(path)
        self.learned = learned or _unpack(file.metadata.get(LEARNED_KEY), path)
        self._engine = open_engine(engine, file, threads)
        self._reader = Reader(file.metadata)
        weights = np.frombuffer(self.learned.adapter, np.float16).astype(np.float32)
        self._adapter = weights.reshape(-1, round(len(weights) ** 0.5)) if len(weights) else None

    def read_tool(self, tool: Tool) -> Embedding:
        whole = self._read(self._reader.tool(tool))
        name = self._pooled(self._states(self._reader.name(tool)))
        return whole._replace(vector=unit(whole.vector + NAME_WEIGHT * name))

    def read_whole(self, text: str) -> Embedding:
        return self._read(self._reader.whole(text))

    def read_request(self, text: str) -> tuple[list[Embedding], float]:
        """The whole request, then its clauses if it has several; and the share of it that was read."""
        pieces, share_read = self._reader.clauses(text)
        whole = Piece(text, [token for piece in pieces for token in piece.ids])
        states = self._states(whole.ids)
        embeddings = [self._embedding(whole, states)]
        ends = accumulate(len(piece.ids) for piece in pieces)
        clauses = [
            (piece, end)
            for piece, end in zip(pieces, ends, strict=True)
            if len(piece.ids) > 1 and not self._reader.fillers.issuperset(piece.ids)
        ]
        if len(clauses) < 2:
            return embeddings, share_read
        spare = _TOKEN_BUDGET - len(whole.ids)
        for piece, end in sorted(clauses[:_MOST_CLAUSES], key=lambda clause: len(clause[0].ids)):
            # A clause is clearer alone. Where there is no time for that, it keeps its states from the whole.
            spare -= len(piece.ids) + _PASS_TOKENS
            own = self._states(piece.ids) if spare >= 0 else states[end - len(piece.ids) : end + 2]
            embeddings.append(self._embedding(piece, own))
        return embeddings, share_read * min(1, _MOST_CLAUSES / len(clauses))

    def understands(self, text: str) -> bool:
        return is_english(text, self._reader.knows)

    def _states(self, ids: list[int]) -> Floats:
        return self._engine.states(self._reader.framed(ids))

    def _read(self, piece: Piece) -> Embedding:
        return self._embedding(piece, self._states(piece.ids))

    def _pooled(self, states: Floats) -> Floats:
        vector = states.mean(axis=0)
        # vecdot, unlike a matrix product, never wakes BLAS's threads, which would spin against the engine's.
        return unit(vector if self._adapter is None else np.vecdot(self._adapter, vector))

    def _embedding(self, piece: Piece, states: Floats) -> Embedding:
        """`states` has one more row at each end than the piece has tokens."""
        meaningful = [row for row, token in enumerate(piece.ids, 1) if token not in self._reader.fillers] or [0]
        tokens = np.clip(np.rint(unit(states[meaningful]) * _BYTE_SCALE), -127, 127).astype(np.int8)
        return Embedding(self._pooled(states), tokens, Counter(stems(piece.text)))


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def as_floats(tokens: np.ndarray) -> Floats:
    return tokens * np.float32(1 / _BYTE_SCALE)


def read_learned(path: Path) -> Learned:
    return _unpack(GGUF(path).metadata.get(LEARNED_KEY), path)


def _unpack(text: str | None, path: Path) -> Learned:
    if text is None:
        raise ModelUnavailable(f"{path}: this GGUF is not a victor-edge retriever")
    try:
        if (version := json.loads(text)["format_version"]) > FORMAT_VERSION:
            raise ModelUnavailable(f"{path}: format version {version} needs a newer victor-edge-model")
        return Learned.model_validate_json(text)
    except (ValueError, KeyError, TypeError) as error:
        raise ModelUnavailable(f"{path}: the retriever's metadata is damaged") from error
