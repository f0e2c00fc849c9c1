"""What a caller gets back."""

from dataclasses import dataclass
from typing import Any, Literal

Source = Literal["model", "linear", "cache", "cloud", "heuristic"]


@dataclass(frozen=True, slots=True)
class DecisionResult:
    decision_type: str
    output: Any
    """The decision's answer, a pydantic model."""
    confidence: float
    """The chance that the headline field is right. Zero for a guess that no model has weighed."""
    unsure: bool
    source: Source
    latency_ms: float
    error: str | None = None
    """Why the edge model did not answer, if it was meant to."""
    id: str | None = None
    """Names the decision in the log, where there is one."""

    def line(self) -> dict[str, Any]:
        line = {
            "decision_type": self.decision_type,
            "output": self.output.model_dump(),
            "confidence": self.confidence,
            "unsure": self.unsure,
            "source": self.source,
            "latency_ms": round(self.latency_ms, 3),
        }
        return line | {"id": self.id} if self.id else line
