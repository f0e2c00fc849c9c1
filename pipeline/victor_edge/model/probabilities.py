"""From the tiers' logits to a probability for each label."""

import math

from victor_edge.decisions.base import Decision, Probabilities
from victor_edge.model.linear import Floats
from victor_edge.model.manifest import Manifest


def predict_proba(
    manifest: Manifest,
    decision: Decision,
    linear: Floats | None = None,
    network: Floats | None = None,
    layer: int | None = None,
) -> Probabilities:
    """Calibrated probabilities from either tier's logits, or from both. `layer` names an early exit."""
    entries, columns = manifest.moments[decision.moment.name], manifest.columns(decision.moment.name)
    probabilities = {}
    for question in decision.questions:
        entry, column = entries[question.name], columns[question.name]
        scale = entry.calibration
        blend = scale.exits[layer] if layer else scale.blend
        weights = blend if linear is not None and network is not None else (scale.linear, scale.network)
        tiers = [
            tier[column] * weight for tier, weight in zip((linear, network), weights, strict=True) if tier is not None
        ]
        logits = sum(tiers[1:], tiers[0]).tolist()
        top = max(logits)
        odds = [math.exp(logit - top) for logit in logits]
        total = sum(odds)
        probabilities[question.name] = {label: odd / total for label, odd in zip(entry.labels, odds, strict=True)}
    return probabilities
