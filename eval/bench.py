"""Accuracy against latency, beside the peers. Needs the `bench` extra.

python eval/bench.py [EXAMPLES...] [--train FILES...] [--out FOLDER] [--only SYSTEMS...]

Every system gets the same inputs and threads and a process of its own, and answers one call at a time with no cache.
A call's time includes validating, rendering and tokenizing its context, and building the whole answer. One decision
of each moment is timed, and all are scored.
"""

import argparse
import platform
import re
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from peers.report import Report, Result
from peers.trial import Asked, Trial, digest

from victor_edge.files import InputError
from victor_edge.files.atomic import write_text
from victor_edge.files.checksums import sha256
from victor_edge.files.examples import Example, example_files
from victor_edge.stages import scoring

ROOT = Path(__file__).parents[1]
_WARM_UP_CALLS = 5
_EXTRA = ("matplotlib", "onnx", "onnxruntime", "sklearn", "torch", "transformers")


class System(NamedTuple):
    title: str
    module: str
    options: dict[str, Any] | None = None


SYSTEMS = {
    "fast": System("Ours, `fast`", "ours", {"effort": "fast"}),
    "accurate": System("Ours, `accurate`", "ours", {"effort": "accurate"}),
    "network": System("Ours, `network`", "ours", {"effort": "network"}),
    "async": System("Ours, `accurate`, through `await classify`", "ours", {"way": "async"}),
    "decide": System("Ours, `accurate`, through `decide -`", "ours", {"way": "decide"}),
    "rules": System("Our rules alone", "ours", {"provider": "disabled"}),
    "tfidf": System("TF-IDF, scikit-learn", "tfidf"),
    "minilm": System("MiniLM-L6, ONNX int8, 192 tokens", "minilm"),
    "minilm-short": System("MiniLM-L6, cut to our token budgets", "minilm", {"short": True}),
    "literal": System("Literal: SmolLM2-135M writing JSON", "literal"),
}


def measure(name: str, trial: Trial, timed: list[Example], others: list[Example], started: str) -> Result:
    system = SYSTEMS[name]
    scored = name != "literal"
    timed = timed[: trial.literal_moments] if name == "literal" else timed
    examples = timed + others if scored else timed
    # The warm-up takes the last timed moments, so that no timed call comes right after its twin.
    questions = [Asked(e.decision.name, e.line()["input"]) for e in timed[-_WARM_UP_CALLS:] + examples]

    model = _in_a_process(_call, system.module, "prepare", trial)
    answered = _in_a_process(_call, system.module, "run", model, trial.threads, questions, **system.options or {})
    answered = answered[-len(examples) :]
    times = [answer.ms for answer in answered[: len(timed)]]
    marks = [
        scoring.Mark(e.decision, e.output[e.decision.headline], output[e.decision.headline], output["confidence"])
        for e, (output, _) in zip(examples, answered, strict=True)
        if scored
    ]
    return Result(
        title=system.title,
        accuracy=scoring.mean_score(marks) if scored else None,
        decisions={decision: scoring.score(found) for decision, found in scoring.by_decision(marks).items()},
        timed=len(times),
        mean_ms=np.mean(times),
        median_ms=np.median(times),
        p95_ms=np.percentile(times, 95),
        size_mb=None if name == "rules" else model.stat().st_size / 1e6,
        started=started,
    )


def bench(trial: Trial, names: list[str], keep: bool) -> Report:
    timed, others = trial.split()
    files = example_files([*trial.examples, *trial.train])
    report = Report(
        inputs=digest([len(example_files(trial.examples)), *map(sha256, files)]),
        examples=len(timed + others),
        moments=len(timed),
        threads=trial.threads,
        machine=_machine(),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    path = trial.out / "bench.json"
    if keep and path.exists():
        if not report.comparable(earlier := Report.model_validate_json(path.read_bytes())):
            raise InputError(f"{path} is of other inputs, threads or hardware; leave out --keep, or change --out")
        report.results = earlier.results
    for name in names:
        print(f"Measuring {name}", file=sys.stderr)
        results = report.results | {name: measure(name, trial, timed, others, report.started)}
        report.results = {known: results[known] for known in SYSTEMS if known in results}
        report.write(path)  # After each system, since the next may fail.
    write_text(trial.out / "bench.md", report.table())
    report.plot(trial.out / "bench.svg")
    return report


def _in_a_process(job: Callable[..., Any], *arguments: object, **options: object) -> Any:
    """A fresh one, so that no system inherits another's thread pools or heap."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments, **options).result()


def _call(module: str, function: str, *arguments: object, **options: object) -> Any:
    return getattr(import_module(f"peers.{module}"), function)(*arguments, **options)


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return f"{named[1] if named else platform.machine()}, {platform.system()}, Python {platform.python_version()}"


def _at_least(least: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("examples", nargs="*", type=Path, default=[ROOT / "data/holdout"], help="to time and score (data/holdout)")
    add("--train", nargs="+", type=Path, default=[ROOT / "data/train"], help="what TF-IDF learns (data/train)")
    add("--out", type=Path, default=ROOT / "runs/bench", help="for the results and the peers' models (runs/bench)")
    add("--only", nargs="+", choices=SYSTEMS, default=list(SYSTEMS), metavar="SYSTEM", help=", ".join(SYSTEMS))
    add("--keep", action="store_true", help="keep other systems' results from an earlier run on the same inputs")
    add("--model", help="a GGUF in place of the shipped model")
    add("--threads", type=_at_least(1), default=2, help="for every system (2)")
    add("--literal-moments", type=_at_least(1), default=40, help="how many the literal reading is timed on (40)")
    options = vars(parser.parse_args())
    names, keep = options.pop("only"), options.pop("keep")
    if missing := [package for package in _EXTRA if not find_spec(package)]:
        sys.exit(f"Error: {missing[0]} is missing; run `pip install -e '.[bench]'`")
    try:
        print(bench(Trial(**options), names, keep).table(), end="")
    except InputError as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
