"""Our model, through each of its interfaces."""

import asyncio
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from peers.trial import Answered, Asked, Trial, ms_since, time_each
from victor_edge import DecisionResult, EdgeModelProvider, EdgeSettings
from victor_edge.files import InputError
from victor_edge.runtime.embedded.location import locate
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS


def prepare(trial: Trial) -> Path:
    return locate(trial.model)


def run(model: Path, threads: int, questions: list[Asked], way: str = "sync", **settings: str) -> list[Answered]:
    if way == "decide":
        return _through_a_pipe(model, threads, questions)
    # A slow moment should show in the latency, not as a fallback in the accuracy.
    fixed = {"model": model, "threads": threads, "cache_ttl": 0, "timeout_ms": LONGEST_TIMEOUT_MS}
    with EdgeModelProvider(EdgeSettings.parse(fixed | settings, "options")) as edge:
        if way == "async":
            return asyncio.run(_awaiting(edge, questions))
        return time_each(lambda asked: _output(edge.classify_sync(*asked)), questions)


async def _awaiting(edge: EdgeModelProvider, questions: list[Asked]) -> list[Answered]:
    answered = []
    for asked in questions:
        start = time.perf_counter()
        answered.append(Answered(_output(await edge.classify(*asked)), ms_since(start)))
    return answered


def _output(result: DecisionResult) -> dict[str, Any]:
    if result.error:
        raise InputError(f"{result.decision_type} fell back: {result.error}")
    return result.output.model_dump()


def _through_a_pipe(model: Path, threads: int, questions: list[Asked]) -> list[Answered]:
    """Each line's round trip as the caller sees it, with the JSON written and read at both ends."""
    options = ["--model", str(model), "--threads", str(threads), "--cache-ttl", "0"]
    command = [sys.executable, "-m", "victor_edge", "decide", "-", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

        def answer(asked: Asked) -> dict[str, Any]:
            print(json.dumps(asked._asdict()), file=child.stdin, flush=True)
            line = json.loads(child.stdout.readline() or '{"error": "it stopped early"}')
            if "error" in line:
                raise InputError(f"victor-edge decide: {line['error']}")
            return line["output"]

        return time_each(answer, questions)
