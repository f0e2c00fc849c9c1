"""What a policy would have done: learn a budget from half of the tasks, and impose it on the others."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import TypeVar

import numpy as np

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

    A run without a task is a task of its own. Raises ValueError if there is nothing to split.
    """
    tasks: dict[str | int, list[Outcome]] = defaultdict(list)
    for number, run in enumerate(runs):
        tasks[run.task or number].append(run._replace(task=""))
    if len(tasks) < 2:
        raise ValueError("a replay needs runs of at least two tasks")
    groups, chance = list(tasks.values()), random.Random(seed)
    scores: dict[Name, list[tuple[float, float, float]]] = {name: [] for name in policies}
    for _ in range(splits):
        chance.shuffle(groups)
        half = len(groups) // 2
        past, future = (
            BudgetSignals.of(run for runs in part for run in runs) for part in (groups[:half], groups[half:])
        )
        calls, counts, successes = np.array([(run.calls, n, n * bool(run.success)) for run, n in future.runs.items()]).T
        for name, policy in policies.items():
            budget = policy(past)
            lost = successes[calls > budget].sum() / max(1, successes.sum())
            saved = np.maximum(calls - budget, 0) @ counts / max(1, calls @ counts)
            scores[name].append((budget, 1 - lost, saved))
    columns = {name: np.array(rows).T.tolist() for name, rows in scores.items()}
    return {name: Score(median(budgets), fmean(kept), fmean(saved)) for name, (budgets, kept, saved) in columns.items()}
