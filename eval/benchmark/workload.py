"""What every part is given, and how calls are timed."""

import json
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from click import ClickException

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.decisions import BUILT_IN
from victor_edge.files.examples import example_files
from victor_edge.files.lines import read_objects
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS

ROOT = Path(__file__).parents[2]
OURS = {
    "Ours, default": {},
    "Ours, `fast`": {"effort": "fast"},
    "Ours, `network`": {"effort": "network"},
    "Our rules alone": {"provider": "disabled"},
}

Line = dict[str, Any]
"""An example or an answer, as `decide` reads and writes it."""
System = Callable[[list[str], Any], list[Line]]
"""Answers decisions about a context that has not yet been validated, rendered or tokenized."""
Block = str | list[dict[str, Any]]
"""A paragraph, or a table's rows."""
Blocks = Iterator[Block]

_CALLS_A_TURN = 50
_WARM_UP_CALLS = 10


@dataclass(frozen=True)
class Workload:
    model: Path
    shared: Path
    earlier: Path | None
    sample: int | None
    threads: int
    out: Path

    @property
    def test_sets(self) -> dict[str, Path]:
        """The first is the one that is timed."""
        if not self.shared.exists():
            return {"Holdout": ROOT / "data/holdout"}
        names = {"Field": "field/test.jsonl.xz", "Wide": "field/wide-test.jsonl.xz", "Behaviours": "behaviours"}
        return {title: self.shared / name for title, name in names.items()}

    def moments(self, path: Path | None = None) -> list[list[Line]]:
        """A test set's examples by moment, in a seeded random order."""
        by_context = defaultdict(list)
        for file in example_files([path or next(iter(self.test_sets.values()))]):
            for _, line in read_objects(file):
                by_context[BUILT_IN[line["decision_type"]].moment, json.dumps(line["input"])].append(line)
        moments = list(by_context.values())
        random.Random(0).shuffle(moments)
        return moments[: self.sample]

    def requests(self) -> list[Line]:
        """One decision of each moment."""
        rng = random.Random(0)
        return [rng.choice(moment) for moment in self.moments()]

    def provider(self, **settings: Any) -> EdgeModelProvider:
        """With a long timeout, so that a slow moment shows in the latency and not in the accuracy."""
        defaults = {"model": self.model, "threads": self.threads, "cache_ttl": 0, "timeout_ms": LONGEST_TIMEOUT_MS}
        return EdgeModelProvider(EdgeSettings.model_validate(defaults | settings))


def system_of(edge: EdgeModelProvider) -> System:
    def answer(decisions: list[str], context: Any) -> list[Line]:
        results = edge.classify_many_sync(decisions, context)
        if results[0].error and not results[0].late:  # A fallback would pass for the model's answer.
            raise ClickException(results[0].error)
        return [result.line() for result in results]

    return answer


def time_call(system: System, request: Line) -> Line:
    """The answer, with the `ms` that it took."""
    start = time.perf_counter()
    [answer] = system([request["decision_type"]], request["input"])
    return answer | {"ms": (time.perf_counter() - start) * 1000}


def time_in_turns(systems: Mapping[str, System], requests: Sequence[Line]) -> dict[str, list[Line]]:
    """Each system's timed answers. Systems take turns, so that noise hits all alike."""
    for system in systems.values():
        for request in requests[-_WARM_UP_CALLS:]:
            time_call(system, request)
    answers: dict[str, list[Line]] = defaultdict(list)
    for first in range(0, len(requests), _CALLS_A_TURN):
        for name, system in systems.items():
            answers[name] += [time_call(system, request) for request in requests[first : first + _CALLS_A_TURN]]
    return answers


def latency(answers: Sequence[Line]) -> dict[str, Any]:
    times = [answer["ms"] for answer in answers]
    return {"Mean ms": np.mean(times), "Median ms": np.median(times), "p95 ms": np.percentile(times, 95)}
