"""What a policy would have done: learn a budget from half of the tasks, and impose it on the others."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean, median
from typing import TypeVar

from victor_edge.budget.calibrator import BudgetCalibrator
from victor_edge.budget.outcomes import Outcome
from victor_edge.budget.signals import BudgetSignals
from victor_edge.decisions.names import fold

Name = TypeVar("Name")
Policy = Callable[[BudgetSignals], int]


@dataclass(frozen=True)
class Score:
    """Over the splits: the median budget, and mean shares."""

    budget: float
    successes_kept: float
    calls_saved: float


def enforced(calibrator: BudgetCalibrator) -> Policy:
    """The budget that a host would enforce: the baseline, unless the recommendation passes the gate."""

    def policy(signals: BudgetSignals) -> int:
        found = calibrator.recommend(signals)
        return found.recommended_tool_call_budget if calibrator.is_sure(found) else calibrator.settings.tool_call_budget

    return policy


def by_agent(outcomes: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    agents = defaultdict(list)
    for outcome in outcomes:
        agents[fold(outcome.agent)].append(outcome)
    return {runs[0].agent: runs for _, runs in sorted(agents.items())}


def replay(
    runs: Sequence[Outcome], policies: Mapping[Name, Policy], splits: int = 200, seed: int = 0
) -> dict[Name, Score]:
    """A run that needed more calls than the budget is lost, and its further calls are saved.

    A run without a task is a task of its own. Raises ValueError if there is nothing to split or to keep.
    """
    tasks: dict[str | int, list[Outcome]] = defaultdict(list)
    for number, run in enumerate(runs):
        tasks[run.task or number].append(run._replace(task=""))
    if len(tasks) < 2:
        raise ValueError("a replay needs runs of at least two tasks")
    groups, rng = list(tasks.values()), random.Random(seed)
    scores: dict[Name, list[Score]] = {name: [] for name in policies}
    for _ in range(splits):
        rng.shuffle(groups)
        half = len(groups) // 2
        past = BudgetSignals.of(chain.from_iterable(groups[:half]))
        future = BudgetSignals.of(chain.from_iterable(groups[half:]))
        # Of no successes, no share is kept or lost.
        if any(run.success for run in future.runs):
            for name, policy in policies.items():
                scores[name].append(_score(policy(past), future.runs))
    if not all(scores.values()):
        raise ValueError("there are no successful runs to test a budget on")
    return {name: _average(of_splits) for name, of_splits in scores.items()}


def _score(budget: int, runs: Mapping[Outcome, int]) -> Score:
    successes = sum(count for run, count in runs.items() if run.success)
    kept = sum(count for run, count in runs.items() if run.success and run.calls <= budget)
    calls = sum(count * run.calls for run, count in runs.items())
    saved = sum(count * max(0, run.calls - budget) for run, count in runs.items())
    return Score(budget, kept / successes, saved / max(1, calls))


def _average(scores: list[Score]) -> Score:
    return Score(
        budget=float(median(score.budget for score in scores)),
        successes_kept=fmean(score.successes_kept for score in scores),
        calls_saved=fmean(score.calls_saved for score in scores),
    )
