"""The result of an evaluation, and the thresholds that it misses."""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Literal, Self

from pydantic import BaseModel

from victor_edge.decisions.names import fold
from victor_edge.stages.recipe import Thresholds
from victor_edge.stages.scoring import Bin, Change, DecisionScore
from victor_edge.stages.templates import render

_LEAST_FOR_RECALL = 10
_LEAST_FOR_ECE = 200
"""With fewer examples, these figures are mostly noise, and their thresholds do not apply."""


class SourceScore(BaseModel):
    examples: int
    score: float
    """The share of examples that have every field right."""


class Verdict(BaseModel):
    word: Literal["better", "worse", "cannot tell"]
    reason: str

    def __str__(self) -> str:
        return f"Verdict: {self.word}. {self.reason}"


class Evaluation(BaseModel):
    model: str = ""
    against: str | None = None
    teachers: list[str] = []
    """Those who labelled the examples. A score on their labels is agreement, not accuracy."""
    mean: float
    decisions: dict[str, DecisionScore]
    sources: dict[str, SourceScore] = {}
    fallback: float
    """The share of answers that came from a rule or were unsure."""
    linear: float
    """The share of answers that the linear tier gave alone."""
    ece: float
    reliability: list[Bin]
    p50_ms: float
    p95_ms: float
    latency: dict[str, int]
    """How many of a sample of single calls took up to each time."""
    size_mb: float
    changes: dict[str, Change] = {}
    """Against the other model: for each decision that it knows too, and for the `mean` of those."""
    own: "Evaluation | None" = None
    """The same on the user's own held-out examples."""
    verdict: Verdict | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / "evaluation.json").read_bytes())

    @property
    def examples(self) -> int:
        return sum(decision.examples for decision in self.decisions.values())

    @property
    def measure(self) -> str:
        return "agreement" if self.teachers else "score"

    @property
    def source_mean(self) -> float:
        return fmean(source.score for source in self.sources.values()) if self.sources else 0.0

    def misses(self, thresholds: Thresholds) -> Iterator[str]:
        for name, value, least in self._floors(thresholds):
            if least is not None and value is None:
                yield f"{name} has a threshold, but no example in the holdout"
            elif least is not None and value is not None and value < least:
                yield f"{name} is {value:.3f}, under {least}"
        for name in ("fallback", "ece", "p95_ms", "size_mb"):
            value, most = getattr(self, name), getattr(thresholds, name)
            if most is not None and value > most and (name != "ece" or self.examples >= _LEAST_FOR_ECE):
                yield f"{name} is {value:.3f}, over {most}"

    def table(self, with_sources: bool = False) -> str:
        return render("evaluation.md", evaluation=self, with_sources=with_sources)

    def _floors(self, thresholds: Thresholds) -> Iterator[tuple[str, float | None, float | None]]:
        """Each figure's name, its value and the least that it may be."""
        yield "mean", self.mean, thresholds.mean
        scores = {fold(name): decision.score for name, decision in self.decisions.items()}
        for name, least in thresholds.decisions.items():
            yield name, scores.get(fold(name)), least
        for name, decision in self.decisions.items():
            for label, found in decision.labels.items():
                if found.examples >= _LEAST_FOR_RECALL:
                    yield f"recall of {name} {label}", found.recall, thresholds.recall
        floors = dict.fromkeys(self.sources, thresholds.each_source) | thresholds.sources
        for name, floor in floors.items():
            yield f"source {name}", self.sources[name].score if name in self.sources else None, floor
        yield "the mean of the sources", self.source_mean if self.sources else None, thresholds.source_mean
