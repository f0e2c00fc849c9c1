"""The retriever's GGUF: a sentence encoder, with what was learned about tools in its metadata."""

import json
import re
import string
from collections import Counter
from itertools import accumulate, chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from victor_edge.decisions.catalog import Tool
from victor_edge.decisions.text import squeeze
from victor_edge.decisions.tool_selection import FILLERS, spaced, stems
from victor_edge.model import ModelUnavailable
from victor_edge.model.engine import EngineName, open_engine
from victor_edge.model.gguf_reader import GGUF
from victor_edge.model.linear import Floats
from victor_edge.model.tokenizer import build_tokenizer
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.runtime.tools.usage import Toolset

FORMAT_VERSION = 1
LEARNED_KEY = "victor_edge.retriever"
SHIPPED_RETRIEVER = SHIPPED.with_name("retriever.gguf")

REQUEST_TOKENS = 72
"""What all passes over one request may read together. This bounds the latency."""
_TAIL_TOKENS = 24
_PASS_TOKENS = 4
"""What a further pass costs before it reads anything."""
_TOOL_TOKENS, _ARGUMENT_TOKENS, _TEXT_TOKENS = 48, 16, 80
_NAME_WEIGHT = 0.4
_MOST_CLAUSES = 6
_BYTE_SCALE = 256
_CLAUSE_BREAK = re.compile(r"(?<=[.?!;])\s+|\n+|\s+(?=(?:and|also|then|plus|as well as|along with)\b)", re.I)


class SelectionCalibration(BaseModel):
    temperature: float = 0.05
    vague: float = 0.5
    """The score of the option that the request points at no tool."""
    clause: float = 0.3
    """The chance that a clause has a need of its own."""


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
        self._tokenizer = build_tokenizer(file.metadata)
        weights = np.frombuffer(self.learned.adapter, np.float16).astype(np.float32)
        self._adapter = weights.reshape(-1, round(len(weights) ** 0.5)) if len(weights) else None
        self._frame = [file.metadata[f"tokenizer.ggml.{name}_token_id"] for name in ("bos", "seperator")]
        self._fillers = {*self._frame, *self._ids(" ".join([*FILLERS, *string.punctuation]))}

    def read_tool(self, tool: Tool) -> Embedding:
        name, description = spaced(tool.name[:200]), tool.description[:1000]
        arguments = ", ".join(spaced(str(argument)[:50]) for argument in tool.arguments[:8])
        ids = self._ids(f"{name}: {description[:400]}")[:_TOOL_TOKENS]
        ids += self._ids(f"({arguments})")[:_ARGUMENT_TOKENS] if arguments else []
        whole = self._read(f"{name} {description} {arguments}", ids)
        # A long description drowns the name, so that is read again alone.
        return whole._replace(vector=unit(whole.vector + _NAME_WEIGHT * self.read_whole(name).vector))

    def read_whole(self, text: str) -> Embedding:
        return self._read(text, self._ids(text)[:_TEXT_TOKENS])

    def read_request(self, text: str) -> list[Embedding]:
        """The whole request, then its clauses if it has several: each may need a tool of its own."""
        pieces = _CLAUSE_BREAK.split(text)
        tokens = _within_budget([self._ids(piece) for piece in pieces])
        ids = list(chain(*tokens))
        states = self._states(ids)
        readings = [self._reading(text, ids, states)]
        clauses = [
            (piece, own, end)
            for piece, own, end in zip(pieces, tokens, accumulate(map(len, tokens)), strict=True)
            if len(own) > 1 and not self._fillers.issuperset(own)
        ]
        spare = REQUEST_TOKENS - len(ids)
        for piece, own, end in sorted(clauses[:_MOST_CLAUSES], key=lambda c: len(c[1])) if len(clauses) > 1 else ():
            # A clause is clearer alone. Where there is no time for that, it keeps its states from the whole.
            spare -= len(own) + _PASS_TOKENS
            own_states = self._states(own) if spare >= 0 else states[end - len(own) : end + 2]
            readings.append(self._reading(piece, own, own_states))
        return readings

    def _ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(squeeze(text), add_special_tokens=False).ids

    def _states(self, ids: list[int]) -> Floats:
        return self._engine.states([self._frame[0], *ids, self._frame[-1]])

    def _read(self, text: str, ids: list[int]) -> Embedding:
        return self._reading(text, ids, self._states(ids))

    def _reading(self, text: str, ids: list[int], states: Floats) -> Embedding:
        """`states` has one more row at each end than there are `ids`."""
        vector = states.mean(axis=0)
        # vecdot, unlike a matrix product, never wakes BLAS's threads, which would spin against the engine's.
        vector = vector if self._adapter is None else np.vecdot(self._adapter, vector)
        meaningful = [row for row, token in enumerate(ids, 1) if token not in self._fillers] or [0]
        tokens = np.clip(np.rint(unit(states[meaningful]) * _BYTE_SCALE), -127, 127).astype(np.int8)
        return Embedding(unit(vector), tokens, Counter(stems(text)))


def unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def as_floats(tokens: np.ndarray) -> Floats:
    return tokens * np.float32(1 / _BYTE_SCALE)


def _within_budget(pieces: list[list[int]]) -> list[list[int]]:
    """Drops tokens from the middle."""
    gap = range(REQUEST_TOKENS - _TAIL_TOKENS, sum(map(len, pieces)) - _TAIL_TOKENS)
    starts = accumulate(map(len, pieces), initial=0)
    return [
        [token for place, token in enumerate(piece, start) if place not in gap]
        for piece, start in zip(pieces, starts, strict=False)
    ]


def _unpack(text: str | None, path: Path) -> Learned:
    if text is None:
        raise ModelUnavailable(f"{path}: this GGUF is not a victor-edge retriever")
    try:
        if (version := json.loads(text)["format_version"]) > FORMAT_VERSION:
            raise ModelUnavailable(f"{path}: format version {version} needs a newer victor-edge-model")
        return Learned.model_validate_json(text)
    except (ValueError, KeyError, TypeError) as error:
        raise ModelUnavailable(f"{path}: the retriever's metadata is damaged") from error
