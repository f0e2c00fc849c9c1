"""What is known of past runs: the reader's output and the calibrator's input."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from victor_edge.budget.outcomes import Outcome
from victor_edge.decisions.names import fold


class ToolSignal(NamedTuple):
    name: str
    q_value: float
    selections: int
    successes: int = 0


@dataclass(frozen=True)
class BudgetSignals:
    runs: Mapping[Outcome, int] = field(default_factory=dict)
    """Runs whose calls are known, and how often each occurs."""
    sessions: int = 0
    """Runs of which only the verdict is known."""
    failed_sessions: int = 0
    mean_reward: float | None = None
    tools: tuple[ToolSignal, ...] = ()
    problems: tuple[str, ...] = ()
    """Why a source gave nothing."""

    @classmethod
    def of(cls, outcomes: Iterable[Outcome]) -> Self:
        return cls(runs=Counter(outcomes))

    @property
    def agents(self) -> list[str]:
        return sorted({fold(name): name for name in sorted({run.agent for run in self.runs})}.values())

    @property
    def task_types(self) -> list[str]:
        return sorted({fold(name) for name in {run.task_type for run in self.runs} if name})

    def where(self, column: str, *names: str) -> Self:
        """Only the runs whose `column` spells one of `names`."""
        wanted = {fold(name) for name in names}
        return replace(self, runs={run: n for run, n in self.runs.items() if fold(getattr(run, column)) in wanted})
