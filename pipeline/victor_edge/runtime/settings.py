"""The `edge_model:` block."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, field_validator

from victor_edge.decisions.names import fold, resolve
from victor_edge.files import InputError
from victor_edge.files.config import Config, read_yaml
from victor_edge.model import EngineName

DEFAULT_LOG = Path("~/.victor-edge/log.jsonl")
LONGEST_TIMEOUT_MS = 3_600_000
_PATIENT_MS = 300_000
_ON, _OFF = ("true", "on", "yes", "1"), ("false", "off", "no", "0", "none", "null", "disabled", "")
_VARIABLE = re.compile(r"\$\{\w+\}|^\$\w+|^%\w+%")
# In an agent's own file, these keys most likely describe its main model.
_HOSTS_KEYS = {"provider", "model", "fallback_model", "base_url", "max_tokens", "temperature"}

Effort = Literal["accurate", "fast", "network"]


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "victor-edge"


def _one_of(what: str, *options: str) -> BeforeValidator:
    return BeforeValidator(lambda given: resolve(what, given, options))


def _expand_variables(given: object) -> str:
    """`$HOME/x` as a shell would read it."""
    if not isinstance(given, str):
        return str(given)
    expanded = os.path.expandvars(given)
    unset = _VARIABLE.search(expanded)
    if unset:
        raise ValueError(f"the variable {unset[0]} is not set")
    return expanded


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
    model: Annotated[str, BeforeValidator(_expand_variables)] | None = None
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
    retriever: Annotated[str, BeforeValidator(_expand_variables)] | None = None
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
    cloud_api_key_env: str | None = None
    """The environment variable that holds the key for `cloud_base_url`."""

    @field_validator("decisions")
    @classmethod
    def _by_decision_name(cls, decisions: dict[str, DecisionSettings]) -> dict[str, DecisionSettings]:
        return {fold(name).upper(): settings for name, settings in decisions.items()}

    @field_validator("log", mode="before")
    @classmethod
    def _switch_or_path(cls, given: object) -> object:
        if fold(given) in _OFF:
            return None
        if fold(given) in _ON:
            return DEFAULT_LOG
        return _expand_variables(given) if isinstance(given, str) else given

    @field_validator("pinned_tools", mode="before")
    @classmethod
    def _list_or_text(cls, given: object) -> object:
        return [name.strip() for name in given.split(",") if name.strip()] if isinstance(given, str) else given

    @field_validator("cloud_fallback", mode="before")
    @classmethod
    def _service_and_model(cls, given: object) -> str | None:
        if fold(given) in _OFF:
            return None
        service, _, model = str(given).partition(":")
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
        blocks = [value for key, value in document.items() if fold(key) == "edge_model"]
        if not blocks:
            return cls.parse(document, path)
        settings = cls.parse({} if blocks[0] is None else blocks[0], path)
        strays = [str(key) for key, value in document.items() if settings._lacks(fold(key), value)]
        if strays:
            raise InputError(
                f"{path}: {strays[0]} must be indented under edge_model; "
                "if it is another program's key, give edge_model one of its own"
            )
        return settings

    def _lacks(self, key: str, value: Any) -> bool:
        """Whether a key that stands beside the block looks meant for it."""
        if key not in type(self).model_fields or key in self.model_fields_set:
            return False
        if key in _HOSTS_KEYS and self.model_fields_set and self.provider != "ollama":
            text = str(value).lower()
            if text not in ("embedded", "disabled") and not text.endswith(".gguf") and not text.startswith("hf:"):
                return False
        try:
            self.model_validate({key: value})
        except ValidationError:
            return False
        return True


_DEFAULTS = DecisionSettings()
