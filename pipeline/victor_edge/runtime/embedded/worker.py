"""The threads that run a network, so that a caller can stop waiting at its deadline; and how many cores we may use."""

import math
import os
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

_DEFAULT_THREADS = 2
_MOST_PARALLEL_PASSES = 8
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
# A deadline is distant if it leaves this many seconds, and this many times what the last job took.
_DISTANT_SECONDS, _DISTANT_JOBS = 0.25, 8


class _Work(NamedTuple):
    job: Callable[[], Any]
    future: Future[Any]
    deadline: float


class _Pool:
    """One process's threads. The standard executor refuses work once the main thread ends, though others run on."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[_Work | None] = SimpleQueue()
        self.threads: list[Thread] = []
        self.callers: list[None] = []
        """An item for each call under way: unlike a number, a list needs no lock."""
        self.last_seconds = 0.0

    def timed(self, job: Callable[[], T]) -> T:
        start = time.monotonic()
        try:
            return job()
        finally:
            self.last_seconds = time.monotonic() - start

    def serve(self) -> None:
        while work := self.jobs.get():
            self._perform(work)
            del work  # An idle thread must not keep a closed model in memory.
        self.jobs.put(None)  # For the next thread.

    def _perform(self, work: _Work) -> None:
        # Under load the oldest job has the least time left. If all were begun, none would end in time.
        too_late = time.monotonic() + self.last_seconds > work.deadline and not self.jobs.empty()
        if not too_late and work.future.set_running_or_notify_cancel():
            try:
                work.future.set_result(self.timed(work.job))
            except Exception as error:
                work.future.set_exception(error)


class Worker:
    """Runs up to `threads` jobs at once, in the order of their arrival."""

    def __init__(self, threads: int = 1) -> None:
        self._size = threads
        self._pools: dict[int, _Pool] = {}

    def run(self, job: Callable[[], T], deadline: float) -> T:
        """Raises TimeoutError at the deadline. A job that has begun by then ends unseen."""
        if time.monotonic() >= deadline:
            raise TimeoutError
        pool, future = self._pool(), Future[T]()
        pool.jobs.put(_Work(job, future, deadline))
        self._start_threads(pool)
        try:
            return future.result(deadline - time.monotonic())
        finally:
            future.cancel()

    def run_here_if_free(self, job: Callable[[], T], deadline: float) -> T:
        """As `run`, but on the caller's own thread if a core is free and the deadline is distant.

        That saves waking two threads. The job must be safe to run beside others.
        """
        pool = self._pool()
        seconds_left = deadline - time.monotonic()
        distant = seconds_left > max(_DISTANT_SECONDS, _DISTANT_JOBS * pool.last_seconds)
        pool.callers.append(None)
        try:
            if distant and len(pool.callers) <= self._size:
                return pool.timed(job)
            return self.run(job, deadline)
        finally:
            pool.callers.pop()

    def _pool(self) -> _Pool:
        # A forked child has none of its parent's threads.
        if os.getpid() not in self._pools:
            new = _Pool()
            weakref.finalize(self, new.jobs.put, None).atexit = False
            self._pools.setdefault(os.getpid(), new)
        return self._pools[os.getpid()]

    def _start_threads(self, pool: _Pool) -> None:
        while len(pool.threads) < self._size:
            thread = Thread(target=pool.serve, name="victor-edge", daemon=True)
            pool.threads.append(thread)
            # Two callers may get here at once. The list's order says whose thread is one too many.
            if pool.threads.index(thread) < self._size:
                thread.start()


def usable_cores(quota_file: Path = _CPU_QUOTA) -> int:
    """Within the process's CPU affinity and its cgroup's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = quota_file.read_text().split()
        cores = min(cores, math.floor(int(quota) / int(period)))
    except (OSError, ValueError):
        pass  # No quota.
    return max(1, cores)


def default_threads(quota_file: Path = _CPU_QUOTA) -> int:
    """For one pass."""
    return min(_DEFAULT_THREADS, usable_cores(quota_file))


def parallel_passes() -> int:
    """How many passes may run side by side. Beyond a few, they would only wait for Python's interpreter lock."""
    return min(_MOST_PARALLEL_PASSES, usable_cores())
