"""Turning logits into honest probabilities, and deciding when the linear tier may answer alone."""

from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from victor_edge.decisions.base import YES, Decision
from victor_edge.model.linear import Floats
from victor_edge.model.manifest import Calibration, Manifest
from victor_edge.model.probabilities import predict_proba
from victor_edge.training.rows import Row

_LEAST_ROWS = 20
_GATES = [round(0.6 + step / 100, 2) for step in range(40)]
_PULL_TO_DEFAULT = 2.0
"""Keeps a handful of validation rows, all answered rightly, from making the model certain of everything."""
_LEAST_CHANCES = 0.2, 0.4
"""F1 peaks where a member is included from half of that F1. Far below, most that are included would be wrong."""


class RowLogits(NamedTuple):
    row: Row
    linear: Floats
    network: Floats


def calibrate(manifest: Manifest, readings: list[RowLogits]) -> None:
    default = Calibration()
    for moment, entries in manifest.moments.items():
        for question, columns in manifest.columns(moment).items():
            known = [r for r in readings if r.row.moment.name == moment and question in r.row.targets]
            if not known:
                continue
            targets = np.stack([reading.row.vector(manifest)[columns] for reading in known])
            tiers = np.stack([[reading.linear[columns], reading.network[columns]] for reading in known], axis=1)
            linear, network = _scales(tiers, targets, default.blend)
            entries[question].calibration = Calibration(
                linear=_scales(tiers[:1], targets, (default.linear,))[0],
                network=_scales(tiers[1:], targets, (default.network,))[0],
                blend=(linear, network),
            )


def include_members(manifest: Manifest, decision: Decision, readings: list[RowLogits], recall: float) -> None:
    """A rare member is seldom likelier than not, so each is included from the chance that gives it this `recall`."""
    for name in (question.name for question in decision.headline_questions if question.member):
        needing = [
            r for r in readings if r.row.moment is decision.moment and r.row.targets.get(name, {}).get(YES, 0) > 0.5
        ]
        if len(needing) >= _LEAST_ROWS:
            chances = [predict_proba(manifest, decision, linear, network)[name][YES] for _, linear, network in needing]
            least = np.clip(np.quantile(chances, 1 - recall), *_LEAST_CHANCES)
            manifest.moments[decision.moment.name][name].least_chance = round(float(least), 2)


def gate(manifest: Manifest, decision: Decision, readings: list[RowLogits], allowed_loss: float) -> float | None:
    """The lowest confidence from which the linear tier may answer, if there is one.

    The loss is the one that the blend expects, which is far less noisy than a count of a few changed answers.
    """
    asked = [r for r in readings if r.row.moment is decision.moment and decision.questions[0].name in r.row.targets]
    if len(asked) < _LEAST_ROWS:
        return None
    confidences, losses = np.zeros((2, len(asked)))
    for index, (_, linear, network) in enumerate(asked):
        alone, blend = predict_proba(manifest, decision, linear), predict_proba(manifest, decision, linear, network)
        chosen = {q.name: max(q.labels, key=alone[q.name].__getitem__) for q in decision.headline_questions}
        confidences[index] = decision.confidence(alone)
        losses[index] = decision.confidence(blend) - fmean(blend[name][label] for name, label in chosen.items())
    return next((least for least in _GATES if losses[confidences >= least].sum() <= allowed_loss * len(asked)), None)


def _scales(tiers: NDArray, targets: NDArray, default: tuple[float, ...]) -> list[float]:
    def loss(scales: NDArray) -> float:
        log_chances = special.log_softmax(np.tensordot(scales, tiers, 1), axis=1)
        return _PULL_TO_DEFAULT * ((scales - default) ** 2).sum() - (targets * log_chances).sum()

    return optimize.minimize(loss, default, bounds=[(0, None)] * len(default)).x.tolist()
