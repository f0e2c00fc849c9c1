"""The `edge_model:` block."""

import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator

from victor_edge.decisions.names import fold, resolve
from victor_edge.files import InputError
from victor_edge.files.config import Config, read_yaml
from victor_edge.model import EngineName

DEFAULT_LOG = Path("~/.victor-edge/log.jsonl")
LONGEST_TIMEOUT_MS = 3_600_000
_PATIENT_MS = 300_000

Effort = Literal["accurate", "fast", "network"]


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "victor-edge"


def _one_of(what: str, *options: str) -> BeforeValidator:
    return BeforeValidator(lambda given: resolve(what, given, options))


class DecisionSettings(Config):
    enabled: bool = True
    """When false, the decision's rule answers."""
    max_tools: int = Field(default=6, ge=1)
    """For `tool_selection`."""
    max_sections: int = Field(default=4, ge=1)
    """For `prompt_focus`."""


class EdgeSettings(Config):
    enabled: bool = True
    provider: Annotated[
        Literal["embedded", "ollama", "disabled"], _one_of("provider", "embedded", "ollama", "disabled")
    ] = "embedded"
    model: Annotated[str, BeforeValidator(str)] | None = None
    """A GGUF's path or `hf:owner/name`; by default, the shipped model. For Ollama, a model's name."""
    engine: Annotated[EngineName, _one_of("engine", "onnxruntime", "llama.cpp")] = "onnxruntime"
    """What runs the GGUFs. llama.cpp needs the `llama` extra."""
    effort: Annotated[Effort, _one_of("effort", "accurate", "fast", "network")] = "accurate"
    """`fast` lets the linear tier answer more often; `network` never lets it."""
    timeout_ms: float = Field(default=500, gt=0, le=LONGEST_TIMEOUT_MS)
    cache_ttl: float = Field(default=120, ge=0)
    """Seconds for which an answer is remembered. Zero turns the cache off."""
    confidence_threshold: float = Field(default=0.6, ge=0, le=1)
    threads: int | None = Field(default=None, ge=1, le=64)
    """For each pass in ONNX Runtime. By default two, or fewer where the process may not use two cores."""
    pinned_tools: list[str] = Field(default_factory=list)
    """Tools that are always selected, outside `max_tools`."""
    retriever: Annotated[str, BeforeValidator(str)] | None = None
    """The GGUF that ranks tools. By default, the shipped one."""
    decisions: dict[str, DecisionSettings] = Field(default_factory=dict)

    log: Path | None = None
    """The file that records decisions, or `true` for `DEFAULT_LOG`. By default nothing is recorded."""
    log_max_mb: float = Field(default=50, ge=0.1, allow_inf_nan=False)

    fallback_model: str | None = None
    """The Ollama model to ask when `model` is not available."""
    base_url: str | None = None
    """Of Ollama."""
    max_tokens: int = Field(default=30, ge=1)
    temperature: float = Field(default=0.0, ge=0)

    cloud_fallback: str | None = None
    """`anthropic:MODEL` or `openai:MODEL`, asked only when the edge model is unavailable."""
    cloud_base_url: str | None = None

    @field_validator("decisions")
    @classmethod
    def _by_decision_name(cls, decisions: dict[str, DecisionSettings]) -> dict[str, DecisionSettings]:
        return {fold(name).upper(): settings for name, settings in decisions.items()}

    @field_validator("log", mode="before")
    @classmethod
    def _switch_or_path(cls, given: object) -> object:
        return {"true": DEFAULT_LOG, "false": None, "": None}.get(fold(given), given)

    @field_validator("cloud_fallback")
    @classmethod
    def _service_and_model(cls, given: str) -> str:
        service, _, model = given.partition(":")
        if not model.strip():
            raise ValueError("expected anthropic:MODEL or openai:MODEL")
        return f"{resolve('service', service, ('anthropic', 'openai'))}:{model.strip()}"

    @property
    def patient_ms(self) -> float:
        """The deadline where no agent is waiting, so that a busy moment does not turn an answer into a guess."""
        return max(self.timeout_ms, _PATIENT_MS)

    def of(self, decision: str) -> DecisionSettings:
        return self.decisions.get(decision) or _DEFAULTS

    @classmethod
    def from_yaml(cls, path: Path | str) -> Self:
        """Reads a file that holds an `edge_model:` block among others, or just that block's keys."""
        document = read_yaml(Path(path).expanduser())
        block = next((value for key, value in document.items() if fold(key) == "edge_model"), document)
        if block is None and cls.model_fields.keys() & map(fold, document):
            raise InputError(f"{path}: the keys of edge_model must be indented under it")
        return cls.parse({} if block is None else block, path)


_DEFAULTS = DecisionSettings()
