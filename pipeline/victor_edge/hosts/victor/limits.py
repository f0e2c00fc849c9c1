"""The limits on tool calls that Victor should enforce: one for each task complexity."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from victor_edge.budget import BudgetSettings, calibrate_limits
from victor_edge.budget.seam import Key

_OPTION = "--tool-budget"


def turn_limits(stock: Mapping[Key, int], settings: BudgetSettings, argv: Sequence[str] = ()) -> Mapping[Key, int]:
    """`stock` itself unless calibration is on, and either sure or overruled by the user's own budget."""
    explicit = explicit_budget(settings, argv)
    limits = calibrate_limits(stock, settings, explicit_override=bool(explicit))
    if explicit and settings.tool_budget_calibration_enabled:
        # Victor enforces no explicit budget, so a tight one would otherwise allow more calls than calibration does.
        return {complexity: min(limit, explicit) for complexity, limit in stock.items()}
    return limits


def explicit_budget(settings: BudgetSettings, argv: Sequence[str] = ()) -> int | None:
    """The command line is read here because Victor runs our hook before it applies that to any settings."""
    words = [part for word in argv for part in (word.split("=", 1) if word.startswith(f"{_OPTION}=") else [word])]
    given = [value for name, value in pairwise(words) if name == _OPTION and value.isdecimal()]
    if given:
        return int(given[-1])
    return settings.tool_call_budget if "tool_call_budget" in settings.model_fields_set else None
