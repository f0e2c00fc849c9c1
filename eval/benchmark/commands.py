"""How long the commands and the HTTP service take, each in a process of its own."""

import asyncio
import json
import os
import random
import re
import secrets
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from statistics import median
from subprocess import DEVNULL, PIPE, Popen, check_output, run
from tempfile import TemporaryDirectory
from typing import Any

from benchmark.workload import ROOT, Blocks, Line, Workload, latency, system_of, time_in_turns
from victor_edge.budget import Outcome, write_outcomes
from victor_edge.files.examples import example_files
from victor_edge.files.lines import read_lines, write_objects

_COMMAND = [sys.executable, "-m", "victor_edge"]
_FIRST_ANSWER = """
import resource, sys, time
from victor_edge import EdgeModelProvider, EdgeSettings
edge = EdgeModelProvider(EdgeSettings(model=sys.argv[1], threads=sys.argv[2], effort="network", timeout_ms=60_000))
error = edge.classify_sync("ERROR_CLASSIFICATION", "read ECONNRESET").error
print(time.time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
sys.exit(error)
"""


def interfaces(work: Workload) -> Blocks:
    edge, token = work.provider(), secrets.token_urlsafe()

    def awaited(decisions: list[str], context: Any) -> list[Line]:
        return [runner.get_loop().run_until_complete(edge.classify(decisions[0], context)).line()]

    def posted(decisions: list[str], context: Any) -> list[Line]:
        body = json.dumps({"decision_type": decisions[0], "input": context}).encode()
        connection.request("POST", "/v1/decide?timeout_ms=60000", body, {"Authorization": f"Bearer {token}"})
        return [{"output": json.load(connection.getresponse())["output"]}]

    serve = [*_COMMAND, "serve", "--port=0", f"--model={work.model}", "--cache-ttl=0", f"--threads={work.threads}"]
    server = Popen(serve, stderr=PIPE, text=True, env=os.environ | {"VICTOR_EDGE_TOKEN": token})
    try:
        port = next(port for line in server.stderr or () for port in re.findall(r"127\.0\.0\.1:(\d+)", line))
        with asyncio.Runner() as runner, closing(HTTPConnection("127.0.0.1", int(port))) as connection:
            ways = {"`classify_sync`": system_of(edge), "`await classify`": awaited, "HTTP, over loopback": posted}
            answers = time_in_turns(ways, work.requests()[:400])
    finally:
        server.terminate()
    yield [{"Interface": name} | latency(timed) for name, timed in answers.items()]


def decide(work: Workload) -> Blocks:
    lines, path = [line for moment in work.moments() for line in moment], work.out / "questions.jsonl"
    write_objects(path, lines)
    yield f"A file of {len(lines):,} lines, start-up included. Neighbours may be about one moment."
    decide = ["decide", path, "--cache-ttl=0"]
    seconds = {"This version": command_seconds(*decide, f"--model={work.model}")}
    if work.earlier:
        seconds["The earlier one"] = command_seconds(*decide, PYTHONPATH=str(work.earlier / "pipeline"))
    yield [{"`decide`": name, "Lines a second": len(lines) / taken} for name, taken in seconds.items()]


def startup(work: Workload) -> Blocks:
    # Through a shell that forks, since a direct child would inherit this process's peak memory.
    python = ["sh", "-c", '"$@" || exit', "sh", sys.executable, "-c"]
    seconds = []
    for _ in range(5):
        start = time.time()
        end, peak = map(float, check_output([*python, _FIRST_ANSWER, work.model, str(work.threads)]).split())
        seconds.append(end - start)
    yield "From the start of a process to the network's first answer."
    yield [{"Model MB": work.model.stat().st_size / 1e6, "Median s": median(seconds), "Peak MB": peak / 1e6}]


def logs(work: Workload) -> Blocks:
    path = work.shared / "transcripts/test.jsonl.xz" if work.shared.exists() else ROOT / "data/logs"
    megabytes = sum(len(line) for file in example_files([path]) for _, line in read_lines(file)) / 1e6
    rng = random.Random(0)
    runs = (Outcome(round(rng.lognormvariate(3, 0.7)), rng.random() < 0.7) for _ in range(100_000))
    with TemporaryDirectory() as folder:
        seconds = command_seconds("collect", path, f"--out={folder}/moments.jsonl")
        yield f"`collect` reads {megabytes:.1f} MB of logs in {seconds:.1f} s, start-up included."
        write_outcomes(f"{folder}/runs.jsonl", runs)
        seconds = command_seconds("budget", "recommend", f"--outcomes={folder}/runs.jsonl")
        yield f"`budget recommend` reads 100,000 made-up runs in {seconds:.1f} s."


def command_seconds(*arguments: object, **environment: str) -> float:
    start = time.perf_counter()
    run([*_COMMAND, *map(str, arguments)], stdout=DEVNULL, check=True, env=os.environ | environment)
    return time.perf_counter() - start
