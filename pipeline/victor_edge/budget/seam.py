"""Applying a recommendation inside a host: off by default, and never the cause of a failure."""

import logging
from collections.abc import Hashable, Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, TypeVar

from victor_edge.budget.calibrator import BudgetCalibrator
from victor_edge.budget.reader import VICTOR_DB, BudgetSignalReader
from victor_edge.budget.settings import BudgetSettings

Key = TypeVar("Key", bound=Hashable)

_log = logging.getLogger(__name__)


def apply_budget_calibration(
    settings: Any,
    db: Path | str | None = None,
    explicit_override: bool = False,
    *,
    outcomes: Path | str | None = None,
    task_type: str | None = None,
) -> Any:
    """Takes `BudgetSettings`, or Victor's `Settings` or `ToolSettings`, and returns the one that holds the budget.

    That is the very same object when calibration is off, overridden, cold, unsure or failing, and else a copy.
    """
    tools = getattr(settings, "tools", settings)
    baseline = {task_type: getattr(tools, "tool_call_budget", 0)}
    limits = calibrate_limits(baseline, settings, db, explicit_override, outcomes=outcomes)
    return tools if limits is baseline else tools.model_copy(update={"tool_call_budget": limits[task_type]})


def calibrate_limits(
    limits: Mapping[Key, int],
    settings: Any,
    db: Path | str | None = None,
    explicit_override: bool = False,
    *,
    outcomes: Path | str | None = None,
) -> Mapping[Key, int]:
    """The same for a limit for each task type, from one reading. A key is a name, an enum of names, or None for all.

    Returns `limits` itself if nothing applies, and else a read-only mapping with the same keys.
    """
    try:
        records = _decide(limits, getattr(settings, "tools", settings), db, explicit_override, outcomes)
    except Exception as error:
        records = {
            key: _record("failed", key, limit, f"{type(error).__name__}: {error}") for key, limit in limits.items()
        }
    for record in records.values():
        _log.log(
            logging.WARNING if record["outcome"] == "failed" or record["problems"] else logging.INFO,
            "tool budget %(budget)s, baseline %(baseline)s (%(outcome)s): %(rationale)s",
            record,
            extra={"budget_calibration": record},
        )
    if all(record["outcome"] != "applied" for record in records.values()):
        return limits
    return MappingProxyType({key: record["budget"] for key, record in records.items()})


def _decide(
    limits: Mapping[Key, int], tools: Any, db: Path | str | None, explicit_override: bool, outcomes: Path | str | None
) -> dict[Key, dict[str, Any]]:
    if explicit_override or not getattr(tools, "tool_budget_calibration_enabled", False):
        outcome, why = ("overridden", "The user set a budget.") if explicit_override else ("off", "Calibration is off.")
        return {key: _record(outcome, key, limit, why) for key, limit in limits.items()}
    settings = _as_ours(tools)
    reader = BudgetSignalReader(db or settings.db, outcomes or settings.outcomes)
    problems = []
    if reader.outcomes and not reader.outcomes.exists():
        problems.append(f"{reader.outcomes}: no runs recorded yet")
        reader.outcomes = None
    signals = reader.read(log=False)
    problems += signals.problems
    calibrator = BudgetCalibrator(settings)
    records = {}
    for key, limit in limits.items():
        found = calibrator.recommend(signals, limit, _task_type(key))
        outcome = "applied" if calibrator.is_sure(found) else "unsure" if found.confidence else "cold"
        records[key] = _record(outcome, key, limit, " ".join([found.rationale, *problems])) | {
            "budget": found.recommended_tool_call_budget if outcome == "applied" else limit,
            "recommended": found.recommended_tool_call_budget,
            "confidence": found.confidence,
            "problems": problems,
        }
    return records


def _as_ours(tools: Any) -> BudgetSettings:
    if isinstance(tools, BudgetSettings):
        return tools
    if not hasattr(tools, "model_copy"):
        raise TypeError("the settings are not a pydantic model")
    shared = {key: getattr(tools, key) for key in BudgetSettings.model_fields if hasattr(tools, key)}
    return BudgetSettings.parse({"db": VICTOR_DB} | shared, "settings")


def _task_type(key: object) -> str | None:
    return None if key is None else str(getattr(key, "value", key))


def _record(outcome: str, key: object, baseline: int, rationale: str) -> dict[str, Any]:
    return {
        "outcome": outcome,
        "task_type": _task_type(key),
        "baseline": baseline,
        "budget": baseline,
        "recommended": None,
        "confidence": 0.0,
        "rationale": rationale,
        "problems": [],
    }
