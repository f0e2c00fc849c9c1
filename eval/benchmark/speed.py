"""How long the library's calls take."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import product
from statistics import fmean, median
from tempfile import TemporaryDirectory
from timeit import repeat
from typing import Any
from unittest.mock import patch

from benchmark import peers
from benchmark.commands import command_seconds
from benchmark.workload import OURS, Blocks, Line, Workload, latency, system_of, time_call, time_in_turns
from victor_edge import EdgeSettings, Guard
from victor_edge.decisions.catalog import name_of
from victor_edge.files.lines import write_objects
from victor_edge.runtime.embedded.worker import usable_cores
from victor_edge.runtime.tools import index_tools
from victor_edge.runtime.tools.catalog_files import read_catalog

_TIGHT_MS = 5
# It ends with its parent, even one that is killed.
_SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"


def systems(work: Workload) -> Blocks:
    settings = OURS | {"Ours, default, on llama.cpp": {"engine": "llama.cpp"}}
    ours = {name: system_of(work.provider(**chosen)) for name, chosen in settings.items()}
    requests = work.requests()
    answers = time_in_turns(ours | {peers.MINILM: peers.minilm(work.threads)} | peers.trained(work), requests)
    yield f"One decision for each of {len(requests):,} moments, with validating, rendering and tokenizing."
    rows: dict[str, Line] = {name: {"System": name} | latency(timed) for name, timed in answers.items()}
    yield [row | {"Against MiniLM": f"{rows[peers.MINILM]['Mean ms'] / row['Mean ms']:.2f}x"} for row in rows.values()]
    tiers = []
    for name in ("Ours, default", "Ours, `fast`"):
        for source in sorted({answer["source"] for answer in answers[name]}):
            timed = [answer for answer in answers[name] if answer["source"] == source]
            share = f"{len(timed) / len(requests):.1%}"
            tiers.append({"Source": f"{name}: `{source}`", "Share": share} | latency(timed))
    yield tiers


def busy_machine(work: Workload) -> Blocks:
    requests, usual_ms = work.requests()[:400], EdgeSettings().timeout_ms
    yield f"{len(requests)} calls a row, while another process spins on each core."
    rows = []
    with ExitStack() as stack:
        for _ in range(usable_cores()):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", _SPIN])).kill)
        for engine, callers, timeout_ms in product(("onnxruntime", "llama.cpp"), (1, 8), (usual_ms, _TIGHT_MS)):
            with work.provider(engine=engine, timeout_ms=timeout_ms) as edge, ThreadPoolExecutor(callers) as pool:
                answers = list(pool.map(partial(time_call, system_of(edge)), requests))
            late = f"{fmean('late' in answer for answer in answers):.1%}"
            overrun = max(0.0, *(answer["ms"] - timeout_ms for answer in answers))
            row = {"Engine": engine, "Callers": callers, "Timeout ms": timeout_ms}
            rows.append(row | latency(answers) | {"Late": late, "Worst overrun ms": overrun})
    yield rows


def tool_selection(work: Workload) -> Blocks:
    messages = [line["input"]["user_message"] for line in work.requests() if line["decision_type"] == "PROMPT_FOCUS"]
    files = sorted(work.shared.glob("tools/*.catalog.json"))
    tools = list({name_of(tool): tool for file in files for tool in read_catalog(file)}.values())
    yield f"{len(messages)} messages. Each call passes all tools: up to {len(tools):,} real ones, then made-up ones."
    tools += [{"name": f"tool_{n}", "description": f"{n} {messages[n % len(messages)]:.200}"} for n in range(5000)]
    rows, question = [], work.out / "selection.jsonl"
    # With an empty cache folder, so that no tool's embedding is there from an earlier run.
    with TemporaryDirectory() as folder, patch.dict("os.environ", XDG_CACHE_HOME=folder), work.provider() as edge:
        for size in (500, 5000):
            catalog, start = tools[:size], time.perf_counter()
            index_tools(edge, catalog, wait=True)
            row = {"Tools": size, "Indexing s": time.perf_counter() - start}
            contexts = [{"user_message": message, "available_tools": catalog} for message in messages]
            requests = [{"decision_type": "TOOL_SELECTION", "input": context} for context in contexts]
            write_objects(question, requests[:1])
            row["A second process's answer, s"] = command_seconds("decide", question, f"--model={work.model}")
            rows.append(row | latency(time_in_turns({"ours": system_of(edge)}, requests)["ours"]))
    yield rows


def extremes(work: Workload) -> Blocks:
    steps = [{"tool": "read", "arguments": {"path": f"{n}.py"}, "result": f"{n} " * 200} for n in range(10_000)]
    messages: list[Line] = [{"role": "user", "content": "Find the bug."}]
    for n, step in enumerate(steps[:500]):
        messages.append({"role": "assistant", "tool_calls": [{"id": str(n), "name": "read", "args": {"path": n}}]})
        messages.append({"role": "tool", "tool_call_id": str(n), "content": step["result"]})
    cached = system_of(work.provider(cache_ttl=3600, confidence_threshold=0))
    network, guard = system_of(work.provider(effort="network")), Guard(work.provider())
    calls: dict[str, Any] = {
        "A cache hit": partial(cached, ["ERROR_CLASSIFICATION"], "read ECONNRESET"),
        "A cache hit, 20 steps": partial(cached, ["LOOP_DETECTION"], {"steps": steps[:20]}),
        "A 1 MB message, `network`": partial(network, ["TASK_CLASSIFICATION"], "word " * 200_000),
        "10,000 steps, `network`": partial(network, ["LOOP_DETECTION"], {"steps": steps}),
        "`Guard.check`, 1,001 messages": partial(guard.check, messages),
    }
    yield [{"Call": name, "Median ms": 1000 * median(repeat(calls[name], number=1, repeat=15))} for name in calls]
