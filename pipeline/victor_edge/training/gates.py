"""When a cheaper stage of the cascade may answer: where reading on would cost more than it is likely to gain."""

from functools import partial
from statistics import fmean

import numpy as np

from victor_edge.decisions.base import Decision, Probabilities
from victor_edge.model.gating import reading_length, weighed_confidence
from victor_edge.model.manifest import Manifest
from victor_edge.model.probabilities import predict_proba
from victor_edge.training.calibration import LEAST_ROWS, RowLogits

Gates = dict[int, float]
"""By layer, the weighed confidence from which the cascade stops there. Layer 0 is the linear tier."""

_PRICES = np.geomspace(1e-3, 1e-8, 120)
"""The accuracy that reading one character through one layer must gain, from the most hurried."""


class Stages:
    """One decision's validation rows at each stage: what stopping there loses, and what coming so far costs.

    The loss is the one that the whole model expects, which is far less noisy than a count of mistakes.
    """

    def __init__(self, manifest: Manifest, depth: int, decision: Decision, asked: list[RowLogits]) -> None:
        by_layer = {
            layer: [predict_proba(manifest, decision, f.linear, f.exits.get(layer), layer or None) for f in asked]
            for layer in [0, *manifest.exits]
        }
        by_layer[depth] = [predict_proba(manifest, decision, found.linear, found.network) for found in asked]
        # An exit that is better than the last layer always answers.
        last = min([depth, *manifest.exits], key=lambda layer: _log_loss(decision, asked, by_layer[layer]))
        self._closing = {last: 0.0} if last < depth else {}
        self._layers = [layer for layer in by_layer if layer <= last]
        lengths = [reading_length(found.row.passages) for found in asked]
        stages = [by_layer[layer] for layer in self._layers]
        self._costs = np.outer(self._layers, lengths)
        self._scores = np.array([list(map(partial(weighed_confidence, decision), stage, lengths)) for stage in stages])
        self._losses = np.array(
            [[_expected_loss(decision, *pair) for pair in zip(stage, stages[-1], strict=True)] for stage in stages]
        )

    def gates_at(self, price: float) -> tuple[Gates, float]:
        """The best gates at a price, and their mean loss. Each is chosen given those that follow it."""
        totals, rows = self._losses + price * self._costs, np.arange(self._costs.shape[1])
        gates, stops = dict(self._closing), np.full(len(rows), len(self._layers) - 1)
        for stage in reversed(range(len(self._layers) - 1)):
            scores = self._scores[stage]
            surest = np.argsort(-scores)[: np.count_nonzero(scores)]
            savings = np.cumsum((totals[stops, rows] - totals[stage])[surest])
            if len(savings) and savings.max() > 0:
                gate = gates[self._layers[stage]] = float(scores[surest[savings.argmax()]])
                stops[scores >= gate] = stage
        return gates, float(self._losses[stops, rows].mean())


def stages_of(
    manifest: Manifest, depth: int, decisions: list[Decision], validation: list[RowLogits]
) -> dict[str, Stages]:
    """For each decision that has enough rows. The others get no gates."""
    stages = {}
    for decision in decisions:
        first = decision.questions[0].name
        asked = [found for found in validation if found.row.moment is decision.moment and first in found.row.targets]
        if len(asked) >= LEAST_ROWS:
            stages[decision.name] = Stages(manifest, depth, decision, asked)
    return stages


def fit_gates(stages: dict[str, Stages], loss: float) -> dict[str, Gates]:
    """The fastest gates that lose at most `loss` in the mean. One price holds for all decisions."""
    for price in _PRICES if stages else ():
        fitted = {name: of_decision.gates_at(price) for name, of_decision in stages.items()}
        if fmean(lost for _, lost in fitted.values()) <= loss:
            return {name: gates for name, (gates, _) in fitted.items()}
    return {}


def _log_loss(decision: Decision, asked: list[RowLogits], predicted: list[Probabilities]) -> float:
    given = [
        probabilities[question.name][found.row.label(question.name)]
        for found, probabilities in zip(asked, predicted, strict=True)
        for question in decision.headline_questions
        if question.name in found.row.targets
    ]
    return -np.log(np.maximum(given, 1e-6)).mean()


def _expected_loss(decision: Decision, early: Probabilities, final: Probabilities) -> float:
    chosen = {q.name: max(q.labels, key=early[q.name].__getitem__) for q in decision.headline_questions}
    return decision.confidence(final) - fmean(final[name][label] for name, label in chosen.items())
