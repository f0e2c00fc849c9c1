"""Score a GGUF on a holdout, through the runtime that users call."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import numpy as np
from pydantic import BaseModel
from tqdm import tqdm

from victor_edge import DecisionResult, EdgeModelProvider, EdgeSettings
from victor_edge.decisions.text import ends
from victor_edge.files import InputError
from victor_edge.files.examples import Example, read_examples
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS
from victor_edge.stages import scoring
from victor_edge.stages.recipe import Thresholds
from victor_edge.stages.runner import Summary
from victor_edge.stages.scoring import Bin, Change, DecisionScore, Mark
from victor_edge.stages.templates import render

_WORST_MISTAKES = 25


class Mistake(BaseModel):
    decision: str
    text: str
    wanted: Any
    given: Any
    confidence: float


class Evaluation(BaseModel):
    mean: float
    decisions: dict[str, DecisionScore]
    fallback: float
    """The share of answers that came from a rule or were unsure."""
    linear: float
    """The share of answers that the linear tier gave alone."""
    ece: float
    reliability: list[Bin]
    p50_ms: float
    p95_ms: float
    latency: dict[str, int]
    """How many answers took up to each time."""
    size_mb: float
    changes: dict[str, Change] = {}
    """Against another model, by decision and in the mean."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "evaluation.json").read_bytes())

    def misses(self, thresholds: Thresholds) -> Iterator[str]:
        floors = [("mean", self.mean, thresholds.mean)]
        for name, least in thresholds.decisions.items():
            floors.append((name, self.decisions[name.upper()].score if name.upper() in self.decisions else 0, least))
        for name, decision in self.decisions.items():
            floors += [
                (f"recall of {name} {x}", label.recall, thresholds.recall) for x, label in decision.labels.items()
            ]
        yield from (f"{name} is {value:.3f}, under {least}" for name, value, least in floors if value < (least or 0))
        for name in ("fallback", "ece", "p95_ms", "size_mb"):
            if (most := getattr(thresholds, name)) is not None and getattr(self, name) > most:
                yield f"{name} is {getattr(self, name):.3f}, over {most}"

    def table(self) -> str:
        return render("evaluation.md", evaluation=self)


def evaluate(model: Path, against: Path | None, holdout: list[Path], out: Path) -> Summary:
    with _provider(model) as edge:
        examples = [
            e for e in read_examples(holdout, edge.decisions) if e.decision.learned and e.decision.headline in e.output
        ]
        if not examples:
            raise InputError("the holdout has no example with its headline field")
        marks, results = answer_all(edge, examples)
    latencies = [result.latency_ms for result in results]
    bins = scoring.reliability(marks)
    evaluation = Evaluation(
        mean=scoring.mean_score(marks),
        decisions={name: scoring.score_decision(found) for name, found in scoring.by_decision(marks).items()},
        fallback=fmean(result.source == "heuristic" or result.unsure for result in results),
        linear=fmean(result.source == "linear" for result in results),
        ece=scoring.calibration_error(bins),
        reliability=bins,
        p50_ms=np.percentile(latencies, 50),
        p95_ms=np.percentile(latencies, 95),
        latency=_histogram(latencies),
        size_mb=model.stat().st_size / 1e6,
    )
    if against:
        with _provider(against) as other:
            known = {decision.name for decision in other.decisions}
            before, _ = answer_all(other, [example for example in examples if example.decision.name in known])
        evaluation.changes = scoring.changes(before, [mark for mark in marks if mark.decision.name in known])
    (out / "evaluation.json").write_text(evaluation.model_dump_json(indent=2), encoding="utf-8")
    page = render("report.html", evaluation=evaluation, mistakes=_worst(examples, marks))
    (out / "report.html").write_text(page, encoding="utf-8", errors="replace")
    return {"examples": len(examples)}


def _provider(model: Path) -> EdgeModelProvider:
    # A busy machine should show in the latency, not as fallbacks in the accuracy.
    edge = EdgeModelProvider(EdgeSettings(model=str(model), cache_ttl=0, timeout_ms=LONGEST_TIMEOUT_MS))
    if edge.load_error:
        raise InputError(edge.load_error)
    return edge


def answer_all(edge: EdgeModelProvider, examples: list[Example]) -> tuple[list[Mark], list[DecisionResult]]:
    # As plain data: each provider has its own class for a declared decision's context.
    asked = [(example.decision.name, example.line()["input"]) for example in examples]
    results = [edge.classify_sync(*question) for question in tqdm(asked, "evaluating", leave=False)]
    marks = [
        Mark(e.decision, e.output[e.decision.headline], getattr(result.output, e.decision.headline), result.confidence)
        for e, result in zip(examples, results, strict=True)
    ]
    return marks, results


def _histogram(latencies: list[float]) -> dict[str, int]:
    limits = [0.5, 1, 2, 5, 10, 20, 50, 100]
    counts, _ = np.histogram(latencies, [0, *limits, np.inf])
    return dict(zip([*(f"to {limit} ms" for limit in limits), "longer"], counts.tolist(), strict=True))


def _worst(examples: list[Example], marks: list[Mark]) -> list[Mistake]:
    wrong = [(example, mark) for example, mark in zip(examples, marks, strict=True) if not (mark.right or mark.is_set)]
    return [
        Mistake(
            decision=mark.decision.name,
            text=ends("\n".join(f"{k}: {v}" for k, v in example.line()["input"].items()), 400, 400),
            wanted=mark.wanted,
            given=mark.given,
            confidence=mark.confidence,
        )
        for example, mark in sorted(wrong, key=lambda pair: -pair[1].confidence)[:_WORST_MISTAKES]
    ]
