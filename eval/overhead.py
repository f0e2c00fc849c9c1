"""Measures what the runtime costs around the model: the cache, start-up, async, the log, `decide`, huge contexts.

python eval/overhead.py [CALLS]
"""

import asyncio
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from itertools import islice
from pathlib import Path
from statistics import median

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.cli.decide import decide

HOLDOUT = Path(__file__).parents[1] / "data" / "holdout"
ERROR = "ERROR_CLASSIFICATION", {"error_message": "read ECONNRESET"}
FIRST_ANSWER = f"""
from victor_edge import EdgeModelProvider, EdgeSettings
print(EdgeModelProvider(EdgeSettings(effort="network")).classify_sync(*{ERROR}, 60_000).error, flush=True)
"""


def steps(count: int) -> dict[str, object]:
    return {
        "steps": [{"tool": "read", "arguments": {"path": f"{n}.py"}, "result": f"{n} " * 400} for n in range(count)]
    }


def open_edge(**given: object) -> EdgeModelProvider:
    return EdgeModelProvider(EdgeSettings.parse({"confidence_threshold": 0, "timeout_ms": 60_000} | given, "settings"))


def timed(job: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    job(*arguments)
    return (time.perf_counter() - start) * 1000


def report(name: str, value: float, unit: str = "ms") -> None:
    print(f"{name:<52}{value:9.3f} {unit}")


def start_up() -> None:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        with subprocess.Popen([sys.executable, "-c", FIRST_ANSWER], stdout=subprocess.PIPE, text=True) as child:
            error = child.stdout.readline().strip()
            times.append(time.perf_counter() - start)
        if error != "None":
            sys.exit(error)
    report("Process start to the network's first answer", median(times), "s")
    report("Its peak memory", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6, "MB")


def cache_hits(calls: int) -> None:
    edge = open_edge()
    for name, question in {"an error": ERROR, "six steps, 5 KB": ("LOOP_DETECTION", steps(6))}.items():
        report(f"Cache hit, {name}", median(timed(edge.classify_sync, *question) for _ in range(calls)) * 1000, "us")


async def added_by_async(calls: int) -> None:
    edge, added = open_edge(cache_ttl=0), []
    for _ in range(calls):
        start = time.perf_counter()
        await edge.classify(*ERROR)
        added.append((time.perf_counter() - start) * 1000 - timed(edge.classify_sync, *ERROR))
    report("Added by the async call", median(added))


def added_by_log(calls: int, folder: Path) -> None:
    plain, logged = open_edge(cache_ttl=0), open_edge(cache_ttl=0, log=folder / "log.jsonl")
    added = [timed(logged.classify_sync, *ERROR) - timed(plain.classify_sync, *ERROR) for _ in range(calls)]
    logged.close()
    report("Added by the log", median(added))


def per_line(calls: int, folder: Path) -> None:
    texts = [path.read_text().splitlines() for path in sorted(HOLDOUT.glob("*.jsonl"))]
    lines = [line for text in texts for line in islice(text, calls // len(texts))]
    (folder / "in.jsonl").write_text("\n".join(lines))
    questions, edge = [json.loads(line) for line in lines], open_edge(cache_ttl=0)
    python = sum(timed(edge.classify_sync, asked["decision_type"], asked["input"]) for asked in questions)

    def command() -> None:
        with (folder / "out.jsonl").open("w") as out, redirect_stdout(out), suppress(SystemExit):
            decide([str(folder / "in.jsonl"), "--cache-ttl", "0"])

    report("A holdout line through the Python call", python / len(lines))
    report("The same through `decide`, loading included", timed(command) / len(lines))


def huge_contexts() -> None:
    edge, deep = open_edge(effort="network"), []
    for _ in range(100_000):
        deep = [deep]
    edge.classify_sync(*ERROR)
    for name, question in {
        "A 1 MB message": ("TASK_CLASSIFICATION", "word " * 200_000),
        "10,000 steps": ("LOOP_DETECTION", steps(10_000)),
        "Refusing a 20 MB message": ("TASK_CLASSIFICATION", "word " * 4_000_000),
        "Refusing 100,000 levels": ("LOOP_DETECTION", {"steps": [{"arguments": deep}]}),
    }.items():
        report(name, timed(edge.classify_sync, *question))
    before = time.process_time()
    time.sleep(1)
    report("CPU used in an idle second", (time.process_time() - before) * 1000)


def main(calls: int) -> None:
    start_up()
    cache_hits(calls)
    asyncio.run(added_by_async(calls))
    with tempfile.TemporaryDirectory() as folder:
        added_by_log(calls, Path(folder))
        per_line(calls, Path(folder))
    huge_contexts()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
