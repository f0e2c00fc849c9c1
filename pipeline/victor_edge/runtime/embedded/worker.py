"""The one thread that runs the network, and how many cores it may use."""

import math
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

_DEFAULT_THREADS = 2
_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


class Worker:
    """Callers wait for the thread only until their deadline, which a call into llama.cpp could not keep."""

    def __init__(self) -> None:
        self._threads: dict[int, ThreadPoolExecutor] = {}

    def run(self, job: Callable[[], T], deadline: float) -> T:
        # A forked child starts its own thread. That also gives it a new OpenMP team; the parent's would hang it.
        thread = self._threads.get(os.getpid()) or self._threads.setdefault(
            os.getpid(), ThreadPoolExecutor(1, "victor-edge")
        )
        if time.monotonic() >= deadline:
            raise TimeoutError
        future = thread.submit(job)
        try:
            return future.result(deadline - time.monotonic())
        finally:
            future.cancel()


def default_threads(quota_file: Path = _CPU_QUOTA) -> int:
    """More threads than cores or quota would spin against each other, many times slower than one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = quota_file.read_text().split()
        cores = min(cores, math.floor(int(quota) / int(period)))
    except (OSError, ValueError):
        pass  # No quota.
    return max(1, min(_DEFAULT_THREADS, cores))
