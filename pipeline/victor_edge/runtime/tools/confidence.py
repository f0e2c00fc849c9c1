"""From scores to the probability that a set of tools holds all that a request needs."""

import math

import numpy as np
from pydantic import BaseModel

from victor_edge.model.linear import Floats

_EPSILON = 1e-3


class SelectionCalibration(BaseModel):
    temperature: float = 0.05
    vague: float = 0.5
    """The score of the option that the request points at no tool."""
    clause: float = 0.3
    """The probability that a clause has a need of its own."""
    correction: list[float] = []
    """The weights of a logistic regression on `features`."""


def probabilities(scores: Floats, calibration: SelectionCalibration) -> Floats:
    """That a row points at each tool. What a row leaves to one is the probability that it is vague."""
    logits = np.pad(scores, ((0, 0), (0, 1)), constant_values=calibration.vague) / calibration.temperature
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds[:, :-1] / odds.sum(axis=1, keepdims=True)


def all_met(pointed: Floats, kept: list[int], vague_is_met: float, calibration: SelectionCalibration) -> float:
    """That the `kept` tools meet the request and each of its clauses, given how often they meet a vague one."""
    met = np.clip(pointed[:, kept].sum(axis=1) + (1 - pointed.sum(axis=1)) * vague_is_met, 0, 1)
    return float(met[0] * np.prod(1 - calibration.clause * (1 - met[1:])))


def features(pointed: Floats, kept: list[int], calibration: SelectionCalibration) -> list[float]:
    """`all_met` as a logit, and what it overlooks: needs that no clause shows grow with a request and a catalog."""
    rows, size = pointed.shape
    met = min(max(all_met(pointed, kept, len(kept) / size, calibration), _EPSILON), 1 - _EPSILON)
    return [math.log(met / (1 - met)), math.log(rows), math.log(size / len(kept)), 1.0]


def confidence(pointed: Floats, kept: list[int], calibration: SelectionCalibration) -> float:
    """For a catalog that no past runs speak for."""
    if len(kept) == pointed.shape[1]:
        return 1.0
    given = features(pointed, kept, calibration)
    logit = float(np.dot(given, calibration.correction)) if calibration.correction else given[0]
    return 1 / (1 + math.exp(-logit))
