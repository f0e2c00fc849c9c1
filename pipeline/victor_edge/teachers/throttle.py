"""What a teacher's threads share: the money, the server's patience, and the reason to stop."""

import threading
import time

_MOST_FAILURES_IN_A_ROW = 10
_OVERRUN_MARGIN = 2


class Throttle:
    def __init__(self, max_cost: float) -> None:
        self.spent = 0.0
        self.capped = False
        self.fatal: str | None = None
        self._max_cost = max_cost
        self._reserved: list[float] = []
        self._least_reserve = 0.0
        self._paid_once = False
        self._resume_at = 0.0
        self._failures = 0
        self._changed = threading.Condition()

    def reserve(self, worst_cost: float) -> float | None:
        """Waits until a request may be sent, and returns the money set aside for it. None if it never may be."""
        with self._changed:
            while not (self.fatal or self.capped):
                amount = max(worst_cost, self._least_reserve)
                pause = self._resume_at - time.monotonic()
                # The first paid request goes alone: it shows whether the server keeps to the token limit.
                must_wait = amount > 0 and self._reserved and not self._paid_once
                if self.spent + amount > self._max_cost:
                    self.capped = True
                    self._changed.notify_all()
                elif pause > 0:
                    self._changed.wait(pause)
                elif must_wait or self.spent + sum(self._reserved) + amount > self._max_cost:
                    self._changed.wait()
                else:
                    self._reserved.append(amount)
                    return amount
            return None

    def settle(self, reserved: float, cost: float) -> None:
        """Books a request's cost. After one that cost more than its limit allowed, more is set aside for each."""
        with self._changed:
            self._reserved.remove(reserved)
            self.spent += cost
            self._paid_once |= cost > 0
            if cost > reserved:
                self._least_reserve = max(self._least_reserve, _OVERRUN_MARGIN * cost)
            self._changed.notify_all()

    def pause(self, seconds: float) -> None:
        """Holds back every thread, since a rate limit is on the account."""
        with self._changed:
            self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    def record(self, failure: str | None) -> None:
        """A teacher that fails every time would otherwise use up the money for nothing."""
        with self._changed:
            self._failures = self._failures + 1 if failure else 0
            if self._failures >= _MOST_FAILURES_IN_A_ROW:
                self.stop(f"{self._failures} requests in a row failed; the last: {failure}")

    def stop(self, reason: str) -> None:
        with self._changed:
            self.fatal = self.fatal or reason
            self._changed.notify_all()
