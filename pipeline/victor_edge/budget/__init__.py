"""A tool budget that is learned from outcomes: read the signals, recommend a budget, apply it if sure."""

from victor_edge.budget.calibrator import BudgetCalibrator, BudgetRecommendation
from victor_edge.budget.merging import merge_outcomes
from victor_edge.budget.outcomes import Outcome, append_outcome, read_outcomes, write_outcomes
from victor_edge.budget.reader import BudgetSignalReader
from victor_edge.budget.seam import apply_budget_calibration, calibrate_limits
from victor_edge.budget.settings import BudgetSettings
from victor_edge.budget.signals import BudgetSignals, ToolSignal

__all__ = [
    "BudgetCalibrator",
    "BudgetRecommendation",
    "BudgetSettings",
    "BudgetSignalReader",
    "BudgetSignals",
    "Outcome",
    "ToolSignal",
    "append_outcome",
    "apply_budget_calibration",
    "calibrate_limits",
    "merge_outcomes",
    "read_outcomes",
    "write_outcomes",
]
