"""What a user may choose about the budget."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from victor_edge.files.config import Config


class BudgetSettings(Config):
    """The first three keys are named as in Victor's `ToolSettings`."""

    tool_call_budget: int = Field(default=2000, ge=1)
    """The baseline: the budget that holds without calibration."""
    tool_budget_calibration_enabled: bool = False
    tool_budget_calibration_min_confidence: float = Field(default=0.7, ge=0, le=1)
    keep: float = Field(default=0.95, gt=0, lt=1)
    """The share of successful runs that the budget must leave room for."""
    min_budget: int = Field(default=1, ge=1)
    max_budget: int = Field(default=10_000, ge=1)
    outcomes: Path | None = None
    """An outcomes file."""
    db: Path | None = None
    """Victor's database."""
    agent: str | None = None
    """Learn only from this agent's runs."""

    @model_validator(mode="after")
    def _ordered_bounds(self) -> Self:
        if self.min_budget > self.max_budget:
            raise ValueError("min_budget is above max_budget")
        return self
