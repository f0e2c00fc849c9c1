"""Turning logits into honest probabilities."""

from typing import NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from victor_edge.decisions.base import YES, Decision
from victor_edge.model.linear import Floats
from victor_edge.model.manifest import Calibration, Manifest
from victor_edge.model.probabilities import predict_proba
from victor_edge.training.rows import Row

Scales = TypeVar("Scales", tuple[float], tuple[float, float])

LEAST_ROWS = 20

_PULL_TO_DEFAULT = 2.0
"""Keeps a handful of validation rows, all answered rightly, from making the model certain of everything."""
_MEMBER_THRESHOLDS = 0.2, 0.4
"""F1 peaks where a member is included from half of that F1. Far below, most that are included would be wrong."""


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


def _scales(tiers: list[NDArray], targets: NDArray, default: Scales) -> Scales:
    logits = np.stack(tiers).astype(np.float64)

    def loss(scales: NDArray) -> float:
        log_probabilities = special.log_softmax(np.tensordot(scales, logits, 1), axis=1)
        return _PULL_TO_DEFAULT * ((scales - default) ** 2).sum() - (targets * log_probabilities).sum()

    best = optimize.minimize(loss, default, bounds=[(0, None)] * len(default))
    return cast(Scales, tuple(best.x.tolist()))
