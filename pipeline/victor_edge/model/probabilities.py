"""From the tiers' logits to a probability for each label."""

import math

from victor_edge.decisions.base import Decision, Probabilities
from victor_edge.model.linear import Floats
from victor_edge.model.manifest import Calibration, Manifest


def predict_proba(
    manifest: Manifest,
    decision: Decision,
    linear: Floats | None = None,
    network: Floats | None = None,
    layer: int | None = None,
) -> Probabilities:
    """Calibrated probabilities from either tier's logits, or from both. `layer` names an early exit."""
    # Plain lists: for a handful of numbers, NumPy's calls would take longer than the arithmetic.
    from_linear = [] if linear is None else linear.tolist()
    from_network = [] if network is None else network.tolist()
    wanted = {question.name for question in decision.questions}
    probabilities = {}
    for name, columns in manifest.columns(decision.moment.name).items():
        if name in wanted:
            entry = manifest.moments[decision.moment.name][name]
            logits = _calibrated(entry.calibration, from_linear[columns], from_network[columns], layer)
            probabilities[name] = dict(zip(entry.labels, _softmax(logits), strict=True))
    return probabilities


def _calibrated(calibration: Calibration, linear: list[float], network: list[float], layer: int | None) -> list[float]:
    if not network:
        return [calibration.linear * logit for logit in linear]
    if not linear:
        return [calibration.network * logit for logit in network]
    linear_weight, network_weight = calibration.exits[layer] if layer else calibration.blend
    return [linear_weight * one + network_weight * other for one, other in zip(linear, network, strict=True)]


def _softmax(logits: list[float]) -> list[float]:
    top = max(logits)
    odds = [math.exp(logit - top) for logit in logits]
    total = sum(odds)
    return [odd / total for odd in odds]
