"""What a user may choose about the middleware."""

from pydantic import Field

from victor_edge.budget import BudgetSettings, apply_budget_calibration
from victor_edge.guard import GuardOptions


class Options(GuardOptions):
    filter_tools: bool = True
    repair_calls: bool = True
    max_retries: int = Field(2, ge=0)
    retry_tools: frozenset[str] = frozenset()
    """Tools that are safe to run twice, besides those that say so themselves."""
    retry_delay: float = Field(1, ge=0)
    """Seconds before the first retry of a transient error. It doubles each time."""
    max_wait: float = Field(30, ge=0)
    """Seconds that all retries of one call may wait."""
    max_tool_calls: int | None = Field(None, ge=0)
    """The user's own budget for a run. It wins over `budget`."""
    budget: BudgetSettings | None = None
    task_type: str | None = None
    """The type of this agent's runs in the outcomes file."""

    def call_limit(self) -> int | None:
        if self.budget is None:
            return self.max_tool_calls
        explicit = self.max_tool_calls is not None
        calibrated = apply_budget_calibration(self.budget, explicit_override=explicit, task_type=self.task_type)
        return self.max_tool_calls if explicit or self.shadow else calibrated.tool_call_budget
