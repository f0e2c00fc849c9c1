"""Teaching a finished model one question's new labels, by changing only its heads and its linear tier.

It is logistic regression from the model's own logits, and so has one optimum. Moments without a label are anchors: they
hold the model to the answers that it gave before. The loss is taken through the model's calibration, at each place
where the cascade can stop, so a label holds at every effort and the calibration and gates can stay.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special

from victor_edge.model.linear import BUCKETS, Floats
from victor_edge.model.manifest import Calibration

Layer = int | None
"""An early exit, or None for the last layer."""

_INVERSE_PENALTY_LINEAR = 30.0
_INVERSE_PENALTY_HEAD = 4.0
_CORRECTION_TEMPERATURE = 2.5
"""A correction must hold even with its logits divided by this. The margin carries it to its paraphrases."""
_ALIKE = 0.5
"""The cosine from which two texts are taken to say the same."""
_SURE = 0.8
_LEAST_VARIANCE = 0.1
_ITERATIONS = 40
_ROUNDS, _BOOST = 4, 5
"""Where a correction has lost to the anchors, its weight is multiplied and the fit goes on."""


class Readings(NamedTuple):
    """What the model makes of each row. The logits are those of one question."""

    features: sparse.csr_matrix
    linear_logits: Floats
    states: dict[Layer, Floats]
    head_logits: dict[Layer, Floats]


class Change(NamedTuple):
    """What to add to the linear tier's weights, and to each head's weights and bias."""

    linear: Floats
    heads: dict[Layer, tuple[Floats, Floats]]


class _Stop(NamedTuple):
    """A place where the cascade can answer, with its weight for each tier."""

    layer: Layer
    linear: float
    head: float

    def logits(self, linear: Floats, heads: dict[Layer, Floats]) -> Floats:
        return self.linear * linear + self.head * heads[self.layer]


def fit_change(
    readings: Readings,
    calibration: Calibration,
    targets: Floats,
    corrected: NDArray[np.bool_],
    correction_weight: float,
    anchor_weight: float,
) -> Change:
    """A row whose targets are all zero is an anchor. Together the anchors weigh as much as `anchor_weight` labels."""
    labelled = targets.sum(axis=1) > 0
    anchors = ~labelled & ~_are_alike(readings.features, corrected)
    weight = np.select([corrected, labelled, anchors], [correction_weight, 1, anchor_weight / max(1, anchors.sum())])
    sharpness = np.where(corrected, 1 / _CORRECTION_TEMPERATURE, 1).astype(np.float32)[:, None]

    stops = [_Stop(None, *calibration.blend), _Stop(None, calibration.linear, 0), _Stop(None, 0, calibration.network)]
    stops += [_Stop(layer, *calibration.exits[layer]) for layer in readings.states if layer]
    weights = {stop: weight.astype(np.float32)[:, None] for stop in stops}
    before = {stop: stop.logits(readings.linear_logits, readings.head_logits) for stop in stops}
    wanted = {stop: np.where(labelled[:, None], targets, special.softmax(before[stop], axis=1)) for stop in stops}

    # Only n-grams of labelled texts may move. Inputs are scaled so that a plain penalty weighs changes of the logits.
    buckets = np.unique(readings.features[labelled].indices)
    linear_scale = _scale(_INVERSE_PENALTY_LINEAR, [stop.linear for stop in stops])
    features = readings.features[:, buckets] * linear_scale
    whitenings, inputs = {}, {}
    for layer, states in readings.states.items():
        scale = _scale(_INVERSE_PENALTY_HEAD, [stop.head for stop in stops if stop.layer == layer])
        whitenings[layer] = _whitening(states[weight > 0]) * scale
        inputs[layer] = (states - states.mean(axis=0)) @ whitenings[layer]
    ends = np.cumsum([len(buckets), *(states.shape[1] for states in inputs.values())])

    def unflatten(flat: NDArray) -> tuple[Floats, dict[Layer, Floats]]:
        linear, *heads = np.split(flat.astype(np.float32).reshape(ends[-1], -1), ends[:-1])
        return linear, dict(zip(inputs, heads, strict=True))

    def logits_at(flat: NDArray) -> dict[_Stop, Floats]:
        linear, heads = unflatten(flat)
        linear_logits = readings.linear_logits + features @ linear
        head_logits = {layer: readings.head_logits[layer] + inputs[layer] @ heads[layer] for layer in heads}
        return {stop: stop.logits(linear_logits, head_logits) for stop in stops}

    def objective(flat: NDArray) -> tuple[float, NDArray]:
        loss, linear_errors = flat @ flat / 2, np.zeros_like(targets)
        head_errors = {layer: np.zeros_like(targets) for layer in inputs}
        for stop, logits in logits_at(flat).items():
            log_probabilities = special.log_softmax(sharpness * logits, axis=1)
            loss -= (weights[stop] * wanted[stop] * log_probabilities).sum(dtype=np.float64)
            errors = weights[stop] * sharpness * (np.exp(log_probabilities) - wanted[stop])
            linear_errors += stop.linear * errors
            head_errors[stop.layer] += stop.head * errors
        gradients = [features.T @ linear_errors, *(inputs[layer].T @ head_errors[layer] for layer in inputs)]
        return loss, flat + np.concatenate(gradients).ravel()

    flat, options = np.zeros(ends[-1] * targets.shape[1]), {"maxiter": _ITERATIONS, "maxcor": 5}
    for _ in range(_ROUNDS):
        flat = optimize.minimize(objective, flat, jac=True, method="L-BFGS-B", options=options).x
        lost = {stop: corrected & ~_is_sure(logits, targets) for stop, logits in logits_at(flat).items()}
        if not np.any(list(lost.values())):
            break
        for stop, rows in lost.items():
            weights[stop][rows] *= _BOOST

    linear, heads = unflatten(flat)
    change = Change(np.zeros((BUCKETS, targets.shape[1]), np.float32), {})
    change.linear[buckets] = linear * linear_scale
    for layer, head in heads.items():
        head_weights = (whitenings[layer] @ head).T
        change.heads[layer] = head_weights, -head_weights @ readings.states[layer].mean(axis=0)
    return change


def _is_sure(logits: Floats, targets: Floats) -> NDArray[np.bool_]:
    return (special.softmax(logits, axis=1) * targets).sum(axis=1) >= _SURE


def _are_alike(features: sparse.csr_matrix, corrected: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The rows that say what a corrected one says. Logs are full of those, and they would hold the old answer."""
    words = features[:, 1:]  # Every text has the first bucket.
    lengths = np.maximum(sparse.linalg.norm(words, axis=1), 1e-6)
    cosines = (words @ words[corrected].T).toarray() / np.outer(lengths, lengths[corrected])
    return (cosines >= _ALIKE).any(axis=1)


def _scale(inverse_penalty: float, weights: list[float]) -> np.float32:
    return np.float32(np.sqrt(inverse_penalty / max(np.square(weights).sum(), 0.01)))


def _whitening(states: Floats) -> Floats:
    """Tuned states vary mostly along the old labels. What a text is about lies in the other directions."""
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov(states, rowvar=False, bias=True)))
    floor = _LEAST_VARIANCE * variances.mean() + 1e-6
    return (directions / np.sqrt((variances + floor) * len(variances))).astype(np.float32)
