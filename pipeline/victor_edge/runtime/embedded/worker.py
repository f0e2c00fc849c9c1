"""The one thread that runs the network, and how many cores it may use."""

import atexit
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
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_EXIT_SECONDS = 2


class _Work(NamedTuple):
    job: Callable[[], Any]
    future: Future[Any]
    deadline: float


class _JobThread(Thread):
    """The standard executor would refuse work once the main thread ends, while the host's other threads run on."""

    def __init__(self) -> None:
        super().__init__(name="victor-edge", daemon=True)
        self.jobs: SimpleQueue[_Work | None] = SimpleQueue()

    def run(self) -> None:
        last_seconds = 0.0
        while work := self.jobs.get():
            start = time.monotonic()
            # Under load the oldest job has the least time left. If all were begun, none would end in time.
            too_late = start + last_seconds > work.deadline and not self.jobs.empty()
            if not too_late and work.future.set_running_or_notify_cancel():
                _perform(work)
                last_seconds = time.monotonic() - start
            del work  # An idle thread must not keep a closed model in memory.
        atexit.unregister(self.finish)

    def finish(self) -> None:
        """Exiting in the middle of a pass would pull llama.cpp's memory from under it."""
        self.jobs.put(None)
        self.join(_EXIT_SECONDS)


def _perform(work: _Work) -> None:
    try:
        work.future.set_result(work.job())
    except Exception as error:
        work.future.set_exception(error)


class Worker:
    """Callers wait for the thread only until their deadline, which a call into llama.cpp could not keep."""

    def __init__(self) -> None:
        self._threads: dict[int, _JobThread] = {}

    def run(self, job: Callable[[], T], deadline: float) -> T:
        if time.monotonic() >= deadline:
            raise TimeoutError
        future: Future[T] = Future()
        self._thread().jobs.put(_Work(job, future, deadline))
        try:
            return future.result(deadline - time.monotonic())
        finally:
            future.cancel()

    def _thread(self) -> _JobThread:
        # A forked child starts its own thread. That also gives it a new OpenMP team; the parent's would hang it.
        if thread := self._threads.get(os.getpid()):
            return thread
        new = _JobThread()
        new.start()
        atexit.register(new.finish)
        weakref.finalize(self, new.jobs.put, None).atexit = False
        return self._threads.setdefault(os.getpid(), new)


def default_threads(quota_file: Path = _CPU_QUOTA) -> int:
    """More threads than cores or quota would spin against each other, many times slower than one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = quota_file.read_text().split()
        cores = min(cores, math.floor(int(quota) / int(period)))
    except (OSError, ValueError):
        pass  # No quota.
    return max(1, min(_DEFAULT_THREADS, cores))
