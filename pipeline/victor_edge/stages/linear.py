"""Fit the linear tier: logistic regression on hashed TF-IDF, one model for each moment."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, sparse, special
from tqdm import tqdm

from victor_edge.model.linear import BUCKETS, Linear, count
from victor_edge.model.manifest import Manifest
from victor_edge.stages.recipe import LinearRecipe
from victor_edge.stages.runner import Summary
from victor_edge.training.rows import Row, by_moment, read_rows
from victor_edge.training.tfidf import feature_matrix

_CORRECTION_WEIGHT = 20


def fit(recipe: LinearRecipe, train: Path, shrunk: Path, out: Path) -> Summary:
    manifest = Manifest.read(shrunk)
    arrays: dict[str, NDArray] = {}
    for moment, rows in by_moment(read_rows(train, manifest)).items():
        arrays |= _fit_moment(recipe, rows, manifest).arrays(moment.name)
    np.savez(out / "linear.npz", allow_pickle=False, **arrays)
    return {"weights": sum(array.size for array in arrays.values())}


def _fit_moment(recipe: LinearRecipe, rows: list[Row], manifest: Manifest) -> Linear:
    name = rows[0].moment.name
    counts = [count(row.passages) for row in rows]
    spread = np.bincount(np.concatenate([np.unique(found.buckets) for found in counts]), minlength=BUCKETS)
    idf = (1 + np.log((1 + len(rows)) / (1 + spread))).astype(np.float16)
    features = feature_matrix(counts, idf)

    targets = np.stack([row.vector(manifest) * _weight(row, recipe) for row in rows])
    weights = np.zeros((BUCKETS, targets.shape[1]), np.float32)
    seen = np.flatnonzero(spread)
    questions = list(manifest.columns(name).values())
    weights[seen] = _solve(recipe, features[:, seen], targets, questions, name)
    scales = np.maximum(abs(weights).max(axis=0), 1e-6).astype(np.float32) / 127
    return Linear(idf, np.rint(weights / scales).astype(np.int8), scales)


def _weight(row: Row, recipe: LinearRecipe) -> float:
    return _CORRECTION_WEIGHT if row.corrected else row.by_source(recipe.source_weights, 1)


def _solve(
    recipe: LinearRecipe, features: sparse.csr_matrix, targets: NDArray, questions: list[slice], name: str
) -> NDArray:
    """The weights that minimize the penalized cross-entropy."""
    shape = features.shape[1], targets.shape[1]

    def objective(flat: NDArray) -> tuple[float, NDArray]:
        weights = flat.reshape(shape).astype(np.float32)
        logits, errors, loss = features @ weights, np.empty_like(targets), 0.0
        for columns in questions:
            log_chances, wanted = special.log_softmax(logits[:, columns], axis=1), targets[:, columns]
            errors[:, columns] = np.exp(log_chances) * wanted.sum(axis=1, keepdims=True) - wanted
            loss -= (wanted * log_chances).sum(dtype=np.float64)
        penalty = 1 / recipe.inverse_penalty
        return loss + penalty / 2 * flat @ flat, (features.T @ errors).ravel() + penalty * flat

    with tqdm(total=recipe.iterations, desc=name, leave=False, disable=None) as progress:
        options = {"maxiter": recipe.iterations, "maxcor": 5}
        zeros = np.zeros(shape[0] * shape[1])
        found = optimize.minimize(
            objective, zeros, jac=True, method="L-BFGS-B", options=options, callback=lambda _: progress.update()
        )
    return found.x.reshape(shape)
