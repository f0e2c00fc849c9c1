"""What a model's GGUF carries beside the network: labels, calibration, the linear tier and a format version."""

import base64
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from victor_edge.decisions import RENDERING, first_rendering
from victor_edge.decisions.base import Context, Decision, Moment
from victor_edge.decisions.custom import Declaration
from victor_edge.decisions.text import Passage
from victor_edge.model import ModelUnavailable

FORMAT_VERSION = 2
MANIFEST_KEY, ARRAYS_KEY = "victor_edge.manifest", "victor_edge.arrays"

Arrays = Mapping[str, NDArray]


class Calibration(BaseModel):
    """What each tier's logits are multiplied by: alone, and when the two are added."""

    linear: float = 1.0
    network: float = 1.0
    blend: tuple[float, float] = (0.5, 0.5)
    exits: dict[int, tuple[float, float]] = Field(default_factory=dict)
    """By layer: the blend of the linear tier with the early exit after that layer."""


class QuestionEntry(BaseModel):
    labels: list[str]
    tokens: list[int]
    """The token that stands for each label."""
    calibration: Calibration = Field(default_factory=Calibration)
    least_chance: float | None = None
    """For a member of a set: the chance from which it is included, where that is not one half."""


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    rendering: int = 1
    """Which rendering of contexts the model was trained on."""
    pooling: Literal["mean", "last"] = "mean"
    """Where the answer is read: an encoder's mean state, or a causal decoder's last."""
    exits: list[int] = Field(default_factory=list)
    """The layers, counted from one, after which an early head reads the mean state."""
    markers: dict[str, int]
    """The token that opens each passage."""
    moments: dict[str, dict[str, QuestionEntry]]
    """Each moment's questions, in the order of the columns of its arrays."""
    declared: list[Declaration] = Field(default_factory=list)
    gates: dict[str, dict[str, float]] = Field(default_factory=dict)
    """By effort and decision: the confidence from which the linear tier answers alone."""
    exit_gates: dict[str, dict[int, dict[str, float]]] = Field(default_factory=dict)
    """By effort, layer and decision: the confidence from which the network stops at that exit."""
    gates_weigh_length: bool = False
    """Whether gates are for confidences that are weighed by the text's length. Those of format 1 are not."""
    provenance: dict[str, Any] = Field(default_factory=dict)
    """The recipe, the data's hashes and the libraries that made the model, for its card."""
    credits: list[str] = Field(default_factory=list)
    """Of its training data, and of the data of each model that it was retrained from."""
    joined_bytes: int = 0
    """The size of a further GGUF that ends the file: declared decisions, with an encoder of their own."""

    @classmethod
    def read(cls, checkpoint: Path) -> "Manifest":
        return cls.model_validate_json((checkpoint / "manifest.json").read_bytes())

    def write(self, checkpoint: Path) -> None:
        (checkpoint / "manifest.json").write_text(self.model_dump_json(), encoding="utf-8")

    def passages(self, moment: Moment, context: Context) -> list[Passage]:
        """The context as this model reads it."""
        return first_rendering.render(moment, context) if self.rendering == 1 else moment.render(context)

    def serves(self, decision: Decision) -> bool:
        known = self.moments.get(decision.moment.name, {})
        return decision.learned and all(question.name in known for question in decision.questions)

    def columns(self, moment: str) -> dict[str, slice]:
        columns, start = {}, 0
        for name, entry in self.moments[moment].items():
            columns[name] = slice(start, start + len(entry.labels))
            start += len(entry.labels)
        return columns

    def label_tokens(self, moment: str) -> list[int]:
        return [token for entry in self.moments[moment].values() for token in entry.tokens]


def head_keys(moment: str, layer: int | None) -> tuple[str, str]:
    """Of the arrays with a head's weights and bias: an early exit's, or the last layer's."""
    suffix = f"@{layer}" if layer else ""
    return f"{moment}.head{suffix}", f"{moment}.bias{suffix}"


def pack(manifest: Manifest, arrays: Arrays) -> dict[str, str]:
    """GGUF metadata. Arrays travel as text: an extra tensor would stop llama.cpp from loading the file."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return {MANIFEST_KEY: manifest.model_dump_json(), ARRAYS_KEY: base64.b64encode(buffer.getvalue()).decode()}


def unpack(metadata: Mapping[str, Any], origin: object) -> tuple[Manifest, Arrays]:
    if MANIFEST_KEY not in metadata:
        raise ModelUnavailable(f"{origin}: this GGUF is not a victor-edge model")
    try:
        fields = json.loads(metadata[MANIFEST_KEY])
        for key, newest in (("format_version", FORMAT_VERSION), ("rendering", RENDERING)):
            if fields.get(key, 1) > newest:
                what = key.replace("_", " ")
                raise ModelUnavailable(f"{origin}: {what} {fields[key]} needs a newer victor-edge-model")
        return Manifest(**fields), dict(np.load(io.BytesIO(base64.b64decode(metadata[ARRAYS_KEY]))))
    except ModelUnavailable:
        raise
    except Exception as error:
        raise ModelUnavailable(f"{origin}: the model's metadata is damaged") from error
