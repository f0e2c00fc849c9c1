"""Score a GGUF on a holdout, through the runtime that users call, and compare it with another."""

import json
import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from victor_edge import DecisionResult, EdgeModelProvider, EdgeSettings
from victor_edge.decisions.text import ends
from victor_edge.files import InputError
from victor_edge.files.atomic import write_text
from victor_edge.files.examples import Example, read_examples
from victor_edge.files.lines import json_line
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS
from victor_edge.stages import scoring
from victor_edge.stages.evaluation import Evaluation, SourceScore
from victor_edge.stages.provenance import describe, read_manifest
from victor_edge.stages.recipe import Thresholds
from victor_edge.stages.runner import Summary
from victor_edge.stages.scoring import Mark
from victor_edge.stages.splits import teachers_of
from victor_edge.stages.templates import render
from victor_edge.stages.verdict import judge

_WORST_MISTAKES = 25
_TIMED_CALLS = 300


class _Scored(NamedTuple):
    files: Sequence[Path]
    evaluation: Evaluation
    predictions: list[dict[str, Any]]
    mistakes: list[tuple[Mark, str]]
    """The surest ones, each with its input."""


def evaluate(
    model: Path,
    against: Path | None,
    holdout: Sequence[Path],
    out: Path,
    own: Sequence[Path] = (),
    thresholds: Thresholds | None = None,
    curves: Sequence[Path] = (),
) -> Summary:
    """Writes evaluation.json, predictions.jsonl and report.html.

    `own` holds the user's own held-out examples, and may be `holdout` itself. `curves` are the trainers' files.
    """
    scored = _score(model, against, holdout)
    evaluation, parts = scored.evaluation, [scored]
    if own and own != holdout:
        parts.insert(0, _score(model, against, own))
        evaluation.own = parts[0].evaluation
    if against:
        corrected = read_manifest(model).provenance.get("stages", {}).get("dataset", {}).get("corrections", ())
        theirs = parts[0].evaluation if own else None
        evaluation.verdict = judge(evaluation, theirs, thresholds or Thresholds(), corrected)

    write_text(out / "evaluation.json", evaluation.model_dump_json(indent=2))
    (out / "predictions.jsonl").write_bytes(b"".join(json_line(line) for part in parts for line in part.predictions))
    drawn = {file.parent.name: json.loads(file.read_bytes()) for file in curves}
    page = render("report.html", evaluation=evaluation, parts=parts, curves=drawn, model=model, against=against)
    write_text(out / "report.html", page)
    return {"examples": sum(part.evaluation.examples for part in parts)}


def answer_all(edge: EdgeModelProvider, examples: list[Example]) -> tuple[list[Mark], list[DecisionResult]]:
    """On all cores, so the results' latencies are not those of single calls."""
    answers = edge.classify_batch(([example.decision.name], _input(example)) for example in examples)
    results = [result for (result,) in tqdm(answers, "evaluating", len(examples), leave=False, disable=None)]
    marks = []
    for example, result in zip(examples, results, strict=True):
        field, group = example.decision.headline, example.group or example.source
        given = getattr(result.output, field)
        marks.append(Mark(example.decision, example.output[field], given, result.confidence, group))
    return marks, results


def _score(model: Path, against: Path | None, files: Sequence[Path]) -> _Scored:
    with _provider(model) as edge:
        found = read_examples(files, edge.decisions)
        examples = [e for e in found if e.decision.learned and e.decision.headline in e.output]
        if not examples:
            raise InputError(f"the holdout has no example with its headline field: {' '.join(map(str, files))}")
        marks, results = answer_all(edge, examples)
        timed = random.Random(0).sample(examples, min(len(examples), _TIMED_CALLS))
        latencies = [edge.classify_sync(example.decision.name, _input(example)).latency_ms for example in timed]
    predictions = [_prediction(example, result) for example, result in zip(examples, results, strict=True)]
    bins = scoring.reliability(marks)
    evaluation = Evaluation(
        model=describe(model),
        against=describe(against) if against else None,
        teachers=teachers_of(examples),
        mean=scoring.mean_score(marks),
        decisions={name: scoring.score_decision(found) for name, found in scoring.by_decision(marks).items()},
        sources=_score_sources(predictions),
        fallback=fmean(result.source == "heuristic" or result.unsure for result in results),
        linear=fmean(result.source == "linear" for result in results),
        ece=scoring.calibration_error(bins),
        reliability=bins,
        p50_ms=np.percentile(latencies, 50),
        p95_ms=np.percentile(latencies, 95),
        latency=_histogram(latencies),
        size_mb=model.stat().st_size / 1e6,
        changes=_compare(against, examples, marks) if against else {},
    )
    return _Scored(files, evaluation, predictions, _surest_mistakes(examples, marks))


def _provider(model: Path) -> EdgeModelProvider:
    # A busy machine should show in the latency, not as fallbacks in the accuracy.
    edge = EdgeModelProvider(EdgeSettings(model=str(model), cache_ttl=0, timeout_ms=LONGEST_TIMEOUT_MS))
    if edge.load_error:
        raise InputError(edge.load_error)
    return edge


def _input(example: Example) -> dict[str, Any]:
    """As plain data, since two models may declare one decision in different ways."""
    return example.context.model_dump(exclude_none=True)


def _compare(against: Path, examples: list[Example], marks: list[Mark]) -> dict[str, scoring.Change]:
    with _provider(against) as other:
        known = {decision.name for decision in other.decisions}
        before, _ = answer_all(other, [example for example in examples if example.decision.name in known])
    return scoring.changes(before, [mark for mark in marks if mark.decision.name in known])


def _prediction(example: Example, result: DecisionResult) -> dict[str, Any]:
    """The example's line, with the answer, and whether each field that the example gives is right."""
    right = all(scoring.agree(wanted, getattr(result.output, field)) for field, wanted in example.output.items())
    answer = {"prediction": result.output.model_dump(), "answered_by": result.source, "right": right}
    return example.line() | answer


def _score_sources(predictions: list[dict[str, Any]]) -> dict[str, SourceScore]:
    by_source = defaultdict(list)
    for line in predictions:
        if "source" in line:
            by_source[line["source"]].append(line["right"])
    return {name: SourceScore(examples=len(found), score=fmean(found)) for name, found in sorted(by_source.items())}


def _histogram(latencies: list[float]) -> dict[str, int]:
    limits = [0.5, 1, 2, 5, 10, 20, 50, 100]
    counts, _ = np.histogram(latencies, [0, *limits, np.inf])
    return dict(zip([*(f"to {limit} ms" for limit in limits), "longer"], counts.tolist(), strict=True))


def _surest_mistakes(examples: list[Example], marks: list[Mark]) -> list[tuple[Mark, str]]:
    wrong = [(mark, example) for mark, example in zip(marks, examples, strict=True) if not (mark.right or mark.is_set)]
    wrong.sort(key=lambda pair: -pair[0].confidence)
    return [(mark, _excerpt(example)) for mark, example in wrong[:_WORST_MISTAKES]]


def _excerpt(example: Example) -> str:
    return ends("\n".join(f"{field}: {value}" for field, value in _input(example).items()), 400, 400)
