"""What a teacher's threads share: the money, the server's patience, and the reason to stop."""

import threading
import time

_MOST_FAILURES_IN_A_ROW = 10


class Throttle:
    def __init__(self, max_cost: float) -> None:
        self.spent = 0.0
        self.capped: str | None = None
        """Why no more may be spent."""
        self.fatal: str | None = None
        self._max_cost = max_cost
        self._reserved: list[float] = []
        self._paid_once = False
        self._resume_at = 0.0
        self._failures = 0
        self._changed = threading.Condition()

    def reserve(self, amount: float) -> bool:
        """Waits until a request may be sent, and sets its worst cost aside. False if it never may be."""
        with self._changed:
            while not (self.fatal or self.capped):
                pause = self._resume_at - time.monotonic()
                # The first paid request goes alone: it shows whether the server keeps to the token limit.
                must_wait = amount > 0 and self._reserved and not self._paid_once
                if self.spent + amount > self._max_cost:
                    self.capped = f"at max_cost, ${self._max_cost:g}; raise it, or run again to go on"
                    self._changed.notify_all()
                elif pause > 0:
                    self._changed.wait(pause)
                elif must_wait or self.spent + sum(self._reserved) + amount > self._max_cost:
                    self._changed.wait()
                else:
                    self._reserved.append(amount)
                    return True
            return False

    def settle(self, reserved: float, cost: float) -> None:
        """Books a request's cost. After one that cost more than its limit allowed, the cap could not be kept."""
        with self._changed:
            self._reserved.remove(reserved)
            self.spent += cost
            self._paid_once |= cost > 0
            if cost > reserved:
                self.capped = (
                    f"one answer cost ${cost:.4f}, more than max_tokens allows, so max_cost cannot be kept; "
                    "set max_tokens above the most that this server writes"
                )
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
