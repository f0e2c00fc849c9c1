"""How many calls successes need, judged from runs of which some were stopped early."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

from victor_edge.budget.outcomes import Outcome

_SMALLEST_PILE = 3
_ENOUGH_WITNESSES = 20
_LOOK_BACK = 5
"""Stopped runs count as hopeless only if they were allowed this many times the calls of any success."""
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Wall:
    """A limit on calls that the history cannot see past."""

    calls: int
    stopped: int
    hidden_successes: float


class History:
    """Runs by their calls. A stopped run passes its weight on to those that went further, as in Kaplan-Meier."""

    def __init__(self, runs: Mapping[Outcome, int]) -> None:
        self._succeeded: Counter[int] = Counter()
        self._finished: Counter[int] = Counter()
        self._stopped: Counter[int] = Counter()
        for run, count in runs.items():
            if run.censored:
                self._stopped[run.calls] += count
            elif run.success is not None:
                self._finished[run.calls] += count
                self._succeeded[run.calls] += count * run.success
        self.successes = self._succeeded.total()
        self.stopped = self._stopped.total()
        self.runs = self._finished.total() + self.stopped
        self.longest_success = max(+self._succeeded, default=0)
        self._finished_within, self._stopped_within = _Cumulative(self._finished), _Cumulative(self._stopped)
        self._weights: dict[int, float] = {}
        self.wall = self._weigh()

    def can_promise(self, keep: float) -> bool:
        return self.successes >= successes_needed(keep)

    def budget_for(self, keep: float) -> int | None:
        """The conformal quantile of the calls that successes needed. None if it lies beyond what was seen.

        Of n successes it is the ceil((n + 1) * keep)-th shortest. The next success is as likely to take any rank
        among them as any other, so it fits with probability `keep` or more.
        """
        rank = keep * (self._all_successes() + 1) - _ROUNDING
        ranks = zip(self._weights, accumulate(self._weights.values()), strict=True)
        return next((calls for calls, within in ranks if within >= rank), None)

    def overshoot(self, keep: float) -> float:
        """The successes lost at the wall, as a multiple of those that may be lost."""
        everything = self._all_successes() + 1
        return (everything - sum(self._weights.values())) / (everything * (1 - keep))

    def _all_successes(self) -> float:
        return sum(self._weights.values()) + (self.wall.hidden_successes if self.wall else 0)

    def _weigh(self) -> Wall | None:
        """Fills in the weight of the successes at each count of calls, up to the first wall, which it returns."""
        running, weight = self.runs, 1.0
        ended: dict[int, float] = {}
        for calls in sorted(self._finished.keys() | self._stopped.keys()):
            ended[calls] = weight * self._finished[calls]
            self._weights[calls] = weight * self._succeeded[calls]
            running -= self._finished[calls]
            stopped = self._stopped[calls]
            if self._is_wall(calls):
                # Those who reach the wall are taken to succeed as often as those who came near it.
                near = [count for count in ended if count * _LOOK_BACK > calls]
                unseen = weight * running
                successes_near = sum(self._weights[count] for count in near)
                runs_near = sum(ended[count] for count in near) + unseen
                return Wall(calls, stopped, unseen * successes_near / runs_near)
            if running > stopped:
                weight *= running / (running - stopped)
            running -= stopped
        return None

    def _is_wall(self, calls: int) -> bool:
        """A limit on calls piles runs up at one count. Limits on time or cost scatter them."""
        pile = self._stopped[calls]
        just_below = self._stopped_within(calls - 1) - self._stopped_within(0.8 * calls)
        if pile < _SMALLEST_PILE or pile <= just_below:
            return False
        finished_later = self.runs - self.stopped - self._finished_within(calls)
        # Parallel calls overrun a limit a little, and such runs witness nothing.
        overrun = min(0.25 * calls + 5, 0.9 * calls)
        stopped_much_later = self.stopped - self._stopped_within(calls + overrun)
        return finished_later + stopped_much_later < min(pile, _ENOUGH_WITNESSES)


def successes_needed(keep: float) -> int:
    """With fewer, even the longest success is exceeded too often."""
    return max(1, math.ceil((keep - _ROUNDING) / (1 - keep)))


class _Cumulative:
    """How many runs took at most so many calls."""

    def __init__(self, runs: Mapping[int, int]) -> None:
        self._calls = sorted(runs)
        self._totals = [0, *accumulate(runs[calls] for calls in self._calls)]

    def __call__(self, calls: float) -> int:
        return self._totals[bisect_right(self._calls, calls)]
