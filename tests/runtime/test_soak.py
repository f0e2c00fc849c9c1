import asyncio
import gc
import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

DECISIONS = int(os.environ.get("SOAK_DECISIONS", 200_000))
ROUNDS, THREADS = 10, 16
ERRORS = ["503 Service Unavailable", "KeyError: 'user'", "read ECONNRESET", "No such file or directory", "exit 1"]
REPLIES = ["Done, the tests pass.", "Let me look at the file.", "Which branch should I use?", "I cannot go on."]
QUESTIONS = [
    *(("ERROR_CLASSIFICATION", {"error_message": f"{error} in job {n}"}) for error in ERRORS for n in range(10)),
    *(("INTENT_CLASSIFICATION", {"response": f"Step {n}. {reply}"}) for reply in REPLIES for n in range(10)),
]


def resident_mb():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@pytest.mark.soak
@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="reads its memory from /proc")
def test_a_long_run_crosses_no_answer_and_keeps_its_memory(open_edge, tmp_path, record_property):
    log = {"log": tmp_path / "log.jsonl", "log_max_mb": 2, "confidence_threshold": 0}
    edges = [open_edge(effort="fast", **log), open_edge(effort="network", **log)]
    expected = [[edge.classify_sync(*question) for question in QUESTIONS] for edge in edges]

    async def work(seed):
        chance, sources = random.Random(seed), Counter()
        for n in range(DECISIONS // ROUNDS // THREADS):
            which, number = int(chance.random() < 0.04), chance.randrange(len(QUESTIONS))
            name, context = QUESTIONS[number]
            # Passes are rationed, so that the run's length depends little on the model's gates.
            if chance.random() < (0.7 if expected[which][number].source == "linear" else 0.1):
                context = context | {"unused": (seed, n)}  # The same answer under a new cache key.
            hurried = chance.random() < 0.01
            arguments = name, context, 2 if hurried else None
            result = await edges[which].classify(*arguments) if n % 4 == 0 else edges[which].classify_sync(*arguments)
            assert result.output == expected[which][number].output or (hurried and result.late)
            sources[result.source] += 1
        return sources

    sources, memory = Counter(), []
    with ThreadPoolExecutor(THREADS) as pool:
        for turn in range(ROUNDS):
            seeds = range(turn * THREADS, (turn + 1) * THREADS)
            sources = sum(pool.map(lambda seed: asyncio.run(work(seed)), seeds), sources)
            for edge in edges:
                edge.flush()
            memory.append(resident_mb())
    record_property("sources", dict(sources))
    record_property("memory_mb", memory)
    assert min(sources["model"], sources["cache"]) > DECISIONS / 200
    # The first rounds fill the caches and the allocator's arenas.
    assert memory[-1] - max(memory[: ROUNDS // 2]) < 10
    assert (tmp_path / "log.jsonl").stat().st_size <= 2e6
