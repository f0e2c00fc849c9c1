"""The `edge_model:` block."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator

from victor_edge.decisions.names import fold
from victor_edge.files.config import Config, read_yaml

Effort = Literal["accurate", "fast", "network"]


class DecisionSettings(Config):
    enabled: bool = True
    """When false, the decision's rule answers."""
    max_tools: int = Field(6, ge=1)
    """For `tool_selection`."""
    max_sections: int = Field(4, ge=1)
    """For `prompt_focus`."""


class EdgeSettings(Config):
    enabled: bool = True
    provider: Annotated[Literal["embedded", "disabled"], BeforeValidator(fold)] = "embedded"
    model: Annotated[str, BeforeValidator(str)] | None = None
    """A GGUF's path. By default, the shipped model."""
    effort: Annotated[Effort, BeforeValidator(fold)] = "accurate"
    """`fast` lets the linear tier answer more often; `network` never lets it."""
    timeout_ms: float = Field(500, gt=0, le=3_600_000)
    cache_ttl: float = Field(120, ge=0)
    """Seconds for which an answer is remembered. Zero turns the cache off."""
    confidence_threshold: float = Field(0.6, ge=0, le=1)
    threads: int | None = Field(None, ge=1, le=64)
    """By default two, or fewer where the process may not use two cores."""
    pinned_tools: list[str] = Field(default_factory=list)
    """Tools that are always selected, outside `max_tools`."""
    retriever: Annotated[str, BeforeValidator(str)] | None = None
    """The GGUF that ranks tools. By default, the shipped one."""
    decisions: dict[str, DecisionSettings] = Field(default_factory=dict)

    fallback_model: str | None = None
    base_url: str | None = None
    max_tokens: int = Field(30, ge=1)
    temperature: float = Field(0.0, ge=0)

    @field_validator("decisions")
    @classmethod
    def _by_decision_name(cls, decisions: dict[str, DecisionSettings]) -> dict[str, DecisionSettings]:
        return {fold(name).upper(): settings for name, settings in decisions.items()}

    def of(self, decision: str) -> DecisionSettings:
        return self.decisions.get(decision) or _DEFAULTS

    @classmethod
    def from_yaml(cls, path: Path | str) -> Self:
        """Reads a file that holds an `edge_model:` block among others, or just that block's keys."""
        document = read_yaml(Path(path).expanduser())
        block = next((value for key, value in document.items() if fold(key) == "edge_model"), document)
        return cls.parse(block or {}, path)


_DEFAULTS = DecisionSettings()
