"""What a caller gets back."""

from dataclasses import dataclass
from typing import Any, Literal

Source = Literal["model", "linear", "cache", "cloud", "heuristic"]

LATE = "the model did not answer in time"


@dataclass(frozen=True, slots=True)
class DecisionResult:
    decision_type: str
    output: Any
    """The decision's answer, a pydantic model."""
    confidence: float
    """The probability that the headline field is right. Zero for a guess that no model has weighed."""
    unsure: bool
    source: Source
    latency_ms: float
    error: str | None = None
    """Why the edge model did not answer, or not with all its tiers, if it was meant to."""
    id: str | None = None
    """Names the decision in the log, where there is one."""

    @property
    def late(self) -> bool:
        """Whether the deadline cut the model short. `source` says who answered in its place."""
        return self.error == LATE

    def line(self) -> dict[str, Any]:
        """The result as `decide` and the HTTP service write it."""
        line = {
            "decision_type": self.decision_type,
            "output": self.output.model_dump(),
            "confidence": self.confidence,
            "unsure": self.unsure,
            "source": self.source,
            "latency_ms": round(self.latency_ms, 3),
        }
        if self.late:
            line["late"] = True
        if self.id:
            line["id"] = self.id
        return line
