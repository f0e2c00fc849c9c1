"""Turning logits into honest probabilities, and deciding when a cheaper tier may answer alone."""

from statistics import fmean
from typing import NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from victor_edge.decisions.base import YES, Decision, Probabilities
from victor_edge.model.linear import Floats
from victor_edge.model.manifest import Calibration, Manifest
from victor_edge.model.probabilities import predict_proba
from victor_edge.training.rows import Row

Scales = TypeVar("Scales", tuple[float], tuple[float, float])

LEAST_ROWS = 20

_GATES = [*(round(0.6 + step / 100, 2) for step in range(39)), 0.985, 0.99, 0.993, 0.995, 0.997, 0.999]
_PULL_TO_DEFAULT = 2.0
"""Keeps a handful of validation rows, all answered rightly, from making the model certain of everything."""
_MEMBER_THRESHOLDS = 0.2, 0.4
"""F1 peaks where a member is included from half of that F1. Far below, most that are included would be wrong."""
_SOURCE_ALLOWANCE = 3
"""One source may lose this many times what all may lose together."""


class RowLogits(NamedTuple):
    row: Row
    linear: Floats
    network: Floats
    exits: dict[int, Floats]


def calibrate(manifest: Manifest, validation: list[RowLogits]) -> None:
    """Fits each question's temperatures: of either tier alone, and of the linear tier blended with each head.

    A question with no validation rows keeps those that it has.
    """
    for moment, entries in manifest.moments.items():
        for question, columns in manifest.columns(moment).items():
            known = [found for found in validation if found.row.moment.name == moment and question in found.row.targets]
            default = entries[question].calibration
            default.exits = dict.fromkeys(manifest.exits, default.blend)
            if not known:
                continue
            targets = np.stack([found.row.vector(manifest)[columns] for found in known])
            linear = np.stack([found.linear[columns] for found in known])
            network = np.stack([found.network[columns] for found in known])
            exits = {layer: np.stack([found.exits[layer][columns] for found in known]) for layer in manifest.exits}
            entries[question].calibration = Calibration(
                linear=_scales([linear], targets, (default.linear,))[0],
                network=_scales([network], targets, (default.network,))[0],
                blend=_scales([linear, network], targets, default.blend),
                exits={layer: _scales([linear, logits], targets, default.blend) for layer, logits in exits.items()},
            )


def fit_member_thresholds(manifest: Manifest, decision: Decision, validation: list[RowLogits], recall: float) -> None:
    """A set's rare member is seldom likelier than not, so it is included from the probability that gives `recall`."""
    for name in (question.name for question in decision.headline_questions if question.member):
        rows = [found for found in validation if found.row.moment is decision.moment and name in found.row.targets]
        needing = [found for found in rows if found.row.label(name) == YES]
        if len(needing) >= LEAST_ROWS:
            given = [predict_proba(manifest, decision, found.linear, found.network)[name][YES] for found in needing]
            least = np.clip(np.quantile(given, 1 - recall), *_MEMBER_THRESHOLDS)
            manifest.moments[decision.moment.name][name].least_chance = round(float(least), 2)


def fit_gates(manifest: Manifest, decision: Decision, validation: list[RowLogits], loss: float) -> dict[int, float]:
    """By layer, the lowest confidence from which the cascade may stop there. Layer 0 is the linear tier.

    Together the gates lose at most `loss`, and little more on any one source, so that a tier does not settle a kind of
    text that it cannot read. The loss is the one that the whole model expects, which is far less noisy than a count.
    """
    first = decision.questions[0].name
    asked = [found for found in validation if found.row.moment is decision.moment and first in found.row.targets]
    if len(asked) < LEAST_ROWS:
        return {}
    by_layer = {
        layer: [predict_proba(manifest, decision, f.linear, f.exits.get(layer), layer or None) for f in asked]
        for layer in [0, *manifest.exits]
    }
    whole = [predict_proba(manifest, decision, found.linear, found.network) for found in asked]
    # An exit that is better than the last layer always answers.
    last = min(
        [None, *manifest.exits], key=lambda layer: _log_loss(decision, asked, by_layer[layer] if layer else whole)
    )
    final, gates = (by_layer[last], {last: 0.0}) if last else (whole, {})
    _, sources, sizes = np.unique([found.row.source or "" for found in asked], return_inverse=True, return_counts=True)
    layers = [layer for layer in by_layer if not last or layer < last]
    lost, unsettled = np.zeros(len(asked)), np.ones(len(asked), bool)
    for place, layer in enumerate(layers, 1):
        early = by_layer[layer]
        confidences = np.array([decision.confidence(probabilities) for probabilities in early])
        losses = np.array([_expected_loss(decision, *pair) for pair in zip(early, final, strict=True)])
        allowed = loss * place / len(layers)
        for gate in _GATES:
            settled = unsettled & (confidences >= gate)
            total = lost + losses * settled
            by_source = np.bincount(sources, total) / np.maximum(sizes, 5 * LEAST_ROWS)
            if total.mean() <= allowed and by_source.max() <= _SOURCE_ALLOWANCE * allowed:
                gates[layer], lost, unsettled = gate, total, unsettled & ~settled
                break
    return gates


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


def _scales(tiers: list[NDArray], targets: NDArray, default: Scales) -> Scales:
    logits = np.stack(tiers).astype(np.float64)

    def loss(scales: NDArray) -> float:
        log_probabilities = special.log_softmax(np.tensordot(scales, logits, 1), axis=1)
        return _PULL_TO_DEFAULT * ((scales - default) ** 2).sum() - (targets * log_probabilities).sum()

    best = optimize.minimize(loss, default, bounds=[(0, None)] * len(default))
    return cast(Scales, tuple(best.x.tolist()))
