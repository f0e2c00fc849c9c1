"""Measures by how much a decision overruns its timeout when sixteen callers compete for the network.

python eval/timeout.py [CALLS]
"""

import asyncio
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from victor_edge import DecisionResult, EdgeModelProvider, EdgeSettings

CALLERS = 16
ALLOWED_MS = 20
QUESTION = "ERROR_CLASSIFICATION", "Traceback (most recent call last): a long and unusual failure. " * 50

Timing = tuple[float, DecisionResult]


def on_threads(edge: EdgeModelProvider, calls: int, timeout_ms: float) -> list[Timing]:
    def call(_: int) -> Timing:
        start = time.perf_counter()
        result = edge.classify_sync(*QUESTION, timeout_ms)
        return time.perf_counter() - start, result

    with ThreadPoolExecutor(CALLERS) as pool:
        return list(pool.map(call, range(calls)))


def in_tasks(edge: EdgeModelProvider, calls: int, timeout_ms: float) -> list[Timing]:
    timings = []

    async def caller() -> None:
        for _ in range(calls // CALLERS):
            start = time.perf_counter()
            result = await edge.classify(*QUESTION, timeout_ms)
            timings.append((time.perf_counter() - start, result))

    async def host() -> None:
        await asyncio.gather(*(caller() for _ in range(CALLERS)))

    asyncio.run(host())
    return timings


def main(calls: int) -> int:
    edge = EdgeModelProvider(EdgeSettings(effort="network", cache_ttl=0))
    if problem := edge.classify_sync(*QUESTION, timeout_ms=60_000).error:
        sys.exit(problem)
    worst = []
    for measure in (on_threads, in_tasks):
        for timeout_ms in (5, 20, 100):
            timings = measure(edge, calls, timeout_ms)
            overruns = sorted(seconds * 1000 - timeout_ms for seconds, _ in timings)
            late = sum(result.error is not None for _, result in timings)
            worst.append(overruns[-1])
            print(
                f"{measure.__name__:<11}{timeout_ms:4} ms: {late} of {len(timings)} timed out; overrun "
                f"{overruns[len(overruns) * 99 // 100]:.1f} ms at p99, {overruns[-1]:.1f} ms at worst"
            )
    return int(max(worst) > ALLOWED_MS)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 800))
