"""From signals to a budget. Nothing here reads, writes or logs."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

from victor_edge.budget.history import History, Wall, successes_needed
from victor_edge.budget.settings import BudgetSettings
from victor_edge.budget.signals import BudgetSignals
from victor_edge.decisions.names import fold

ENOUGH_RUNS = 50
ENOUGH_SELECTIONS = 20

_HIGH_Q = 0.75
_STARTING_Q = 0.5
_HEADROOM = 0.25
_MOST_NAMED = 5


@dataclass(frozen=True)
class BudgetRecommendation:
    recommended_tool_call_budget: int
    confidence: float
    rationale: str
    basis: Literal["runs", "censored", "aggregates", "cold"]
    """Only `runs` promises the share of successes. `censored` is a step up from a limit that was too tight."""


def confidence(runs: int, selections: int) -> float:
    return round(0.6 * (1 - math.exp(-runs / ENOUGH_RUNS)) + 0.4 * (1 - math.exp(-selections / ENOUGH_SELECTIONS)), 3)


@dataclass(frozen=True)
class BudgetCalibrator:
    settings: BudgetSettings = field(default_factory=BudgetSettings)

    def recommend(
        self, signals: BudgetSignals, baseline: int | None = None, task_type: str | None = None
    ) -> BudgetRecommendation:
        """A task type learns from its own runs, joined by the untyped ones if they are too few; never from others."""
        if baseline is None:
            baseline = self.settings.tool_call_budget
        if self.settings.agent:
            signals = signals.where("agent", self.settings.agent)
        if not task_type:
            return self._recommend(signals, baseline)
        own = self._recommend(BudgetSignals(signals.where("task_type", task_type).runs), baseline)
        return own if self.is_sure(own) else self._recommend(signals.where("task_type", task_type, ""), baseline)

    def by_task_type(self, signals: BudgetSignals) -> dict[str, BudgetRecommendation]:
        """A recommendation for each task type that has enough runs of its own."""
        found = {
            name: self.recommend(BudgetSignals(signals.where("task_type", name).runs)) for name in signals.task_types
        }
        return {name: recommendation for name, recommendation in found.items() if self.is_sure(recommendation)}

    def is_sure(self, recommendation: BudgetRecommendation) -> bool:
        least = self.settings.tool_budget_calibration_min_confidence
        return recommendation.confidence > 0 and recommendation.confidence >= least

    def _recommend(self, signals: BudgetSignals, baseline: int) -> BudgetRecommendation:
        history = History(signals.runs)
        best = self._from_runs(history, baseline)
        if not self.is_sure(best):
            rough = _from_aggregates(signals, baseline, min(baseline, history.longest_success))
            if not history.runs or (self.is_sure(rough) and best.basis != "censored"):
                best = rough
        if best.basis == "cold":
            return best
        if best.basis != "aggregates" and len(signals.agents) > 1:
            best = _noting(best, f"This pools {len(signals.agents)} agents; name one to have it hold for that one.")
        budget = min(max(best.recommended_tool_call_budget, self.settings.min_budget), self.settings.max_budget)
        if budget != best.recommended_tool_call_budget:
            best = _noting(replace(best, recommended_tool_call_budget=budget), f"The bounds move it to {budget}.")
        for note in self._uneven_losses(signals, budget):
            best = _noting(best, note)
        return best

    def _uneven_losses(self, signals: BudgetSignals, budget: int) -> list[str]:
        """The promise is about all runs together, so a rare task type may lose far more than its share."""
        successes: Counter[str] = Counter()
        lost: Counter[str] = Counter()
        for run, count in signals.runs.items():
            if run.success:
                successes[fold(run.task_type)] += count
                lost[fold(run.task_type)] += count if run.calls > budget else 0
        hard_hit = [
            name for name, cut in lost.most_common() if name and cut > (1 - self.settings.keep) * successes[name]
        ]
        return [
            f"It would have cut {lost[name]} of {successes[name]} successes of task type {name!r}."
            for name in hard_hit[:_MOST_NAMED]
            if len(successes) > 1
        ]

    def _from_runs(self, history: History, baseline: int) -> BudgetRecommendation:
        keep = self.settings.keep
        share = f"{keep * 100:.10g}%"
        # Each run shows both a verdict and a use of tools, so it is one sample for either term.
        sure = confidence(history.runs, history.runs)
        seen = f"{history.successes} of {history.runs} runs succeeded"
        budget = history.budget_for(keep) if history.can_promise(keep) else None
        if budget is not None:
            why = f"{seen}. A budget of {budget} calls is the smallest that keeps {share} of future successes."
            if history.stopped:
                why += f" It allows for the {history.stopped} runs that a limit stopped."
            return BudgetRecommendation(budget, sure, why, "runs")
        wall = history.wall
        if wall:
            budget = _grown(wall, history.overshoot(keep) if history.can_promise(keep) else math.inf, baseline)
            why = (
                f"{seen}, and a limit of {wall.calls} calls stopped {wall.stopped}. That may be too tight to keep "
                f"{share} of successes: allow {budget}, and calibrate again on the runs that follow."
            )
            return BudgetRecommendation(budget, sure, why, "censored")
        why = f"{seen}, and a promise to keep {share} needs {successes_needed(keep)} successes. The baseline stays."
        return BudgetRecommendation(baseline, 0.0, why, "cold")


def _grown(wall: Wall, overshoot: float, baseline: int) -> int:
    """Runs have a long tail: twice the calls leave about an eighth as many unfinished. The step is at most that."""
    budget = max(wall.calls + 1, math.ceil(wall.calls * min(2, overshoot ** (1 / 3))))
    # Far from the answer a step is a guess, and no reason to go below the baseline.
    return max(budget, baseline) if overshoot > 2 else budget


def _from_aggregates(signals: BudgetSignals, baseline: int, floor: int) -> BudgetRecommendation:
    """Half the baseline if every session fails, one and a half if all succeed, and a quarter either way for tools."""
    tools = [tool for tool in signals.tools if tool.selections >= ENOUGH_SELECTIONS]
    selections = sum(tool.selections for tool in tools)
    if signals.sessions < ENOUGH_RUNS and not tools:
        why = (
            f"Cold start: no runs with call counts, and {signals.sessions} of the {ENOUGH_RUNS} rated sessions needed."
        )
        return BudgetRecommendation(baseline, 0.0, f"{why} The baseline stays.", "cold")
    factor = 1.0
    reasons = [f"{signals.sessions} rated sessions are too few to judge by."]
    if signals.sessions >= ENOUGH_RUNS:
        factor = 1.5 - signals.failed_sessions / signals.sessions
        move = "tighten" if factor < 1 else "relax" if factor > 1 else "hold"
        reasons = [f"{signals.failed_sessions} of {signals.sessions} rated sessions failed, so {move}."]
    if tools:
        # A Q-value starts at 0.5 and moves slowly, so only one below that is known to be poor.
        valued = sum(tool.selections for tool in tools if tool.q_value >= _HIGH_Q) / selections
        poor = sum(tool.selections for tool in tools if tool.q_value < _STARTING_Q) / selections
        factor *= 1 + _HEADROOM * (valued - poor)
        reasons.append(
            f"{valued:.0%} of calls go to high-value tools, which get headroom, and {poor:.0%} to poor ones."
        )
    budget = max(floor, round(baseline * factor))
    reasons.append(f"That makes {budget} calls from a baseline of {baseline}, with no promise of successes kept.")
    return BudgetRecommendation(budget, confidence(signals.sessions, selections), " ".join(reasons), "aggregates")


def _noting(recommendation: BudgetRecommendation, note: str) -> BudgetRecommendation:
    return replace(recommendation, rationale=f"{recommendation.rationale} {note}")
