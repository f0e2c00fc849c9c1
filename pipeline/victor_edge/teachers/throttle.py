"""What a teacher's threads share: the money, the server's patience, and the reason to stop."""

import threading
import time

_MOST_FAILURES_IN_A_ROW = 10


class Throttle:
    def __init__(self, max_cost: float) -> None:
        self.spent = 0.0
        self.capped = False
        self.fatal: str | None = None
        self._max_cost = max_cost
        self._reserved: list[float] = []
        self._resume_at = 0.0
        self._failures = 0
        self._changed = threading.Condition()

    def reserve(self, worst_cost: float) -> bool:
        """Waits until a request may be sent, and sets aside the most that it can cost. False if it never may."""
        with self._changed:
            while not (self.fatal or self.capped):
                if self.spent + worst_cost > self._max_cost:
                    self.capped = True
                    self._changed.notify_all()
                elif (pause := self._resume_at - time.monotonic()) > 0:
                    self._changed.wait(pause)
                elif self.spent + sum(self._reserved) + worst_cost > self._max_cost:
                    self._changed.wait()
                else:
                    self._reserved.append(worst_cost)
                    return True
            return False

    def settle(self, worst_cost: float, cost: float) -> None:
        with self._changed:
            self._reserved.remove(worst_cost)
            self.spent += cost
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
