"""A declared decision's first head: the nearest centroid of each label's description and examples."""

import numpy as np
from numpy.typing import NDArray

from victor_edge.model.linear import Floats

_COSINE_SCALE = 20
"""What sentence encoders are trained with, so that the softmax of their cosines is about calibrated."""
_DESCRIPTION_WEIGHT = 4
"""How many examples a description is worth, if descriptions alone get all examples right."""
_SHRINKAGE = 0.5
_ATTENUATION = 0.4


def fit_prototypes(states: Floats, targets: Floats, is_description: NDArray[np.bool_]) -> Floats:
    """A head's weights, with a row for each label. Each label has one description, and any number of examples."""
    points = _unit(states)
    weights = np.where(is_description, _description_weight(points, targets, is_description), 1)[:, None]
    sizes = (targets * weights).sum(axis=0)[:, None]
    centroids = (targets * weights).T @ points / sizes

    # As in linear discriminant analysis, directions in which one label's texts differ count for less.
    deviations = (points - targets @ centroids) * np.sqrt(np.minimum(weights, 1))
    scatters, directions = np.linalg.eigh(deviations.T @ deviations)
    whitening = directions / np.sqrt(1 + scatters / _SHRINKAGE)
    # A centroid of few texts is further from every text, so it would lose to the labels that have more examples.
    boosts = 1 + _ATTENUATION / np.maximum(sizes, 1)
    scales = boosts / boosts.mean() * _COSINE_SCALE / np.linalg.norm(states @ whitening, axis=1).mean()
    return (scales * _unit(centroids @ whitening) @ whitening.T).astype(np.float32)


def _description_weight(points: NDArray, targets: Floats, is_description: NDArray[np.bool_]) -> float:
    """Next to nothing for descriptions that tell the examples apart no better than chance."""
    nearest = (points[~is_description] @ points[is_description].T).argmax(axis=1)
    right = (targets[is_description][nearest] * targets[~is_description]).sum()
    accuracy, chance = (right + 1) / (len(nearest) + 1), 1 / targets.shape[1]
    return _DESCRIPTION_WEIGHT * max((accuracy - chance) / (1 - chance), 0.05) ** 2


def _unit(vectors: NDArray) -> NDArray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
