"""Fitting the retriever's confidence to labelled requests."""

import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from tqdm import tqdm

from victor_edge.decisions.tool_selection import ToolRequest
from victor_edge.model.linear import Floats
from victor_edge.runtime.tools.catalog_files import LabelledCatalog
from victor_edge.runtime.tools.choice import extra_count
from victor_edge.runtime.tools.confidence import SelectionCalibration, confidence, features, probabilities
from victor_edge.runtime.tools.index import Index, merged
from victor_edge.runtime.tools.retriever import Retriever

_CATALOG_SIZES = (15, 40, 120)
_FIRST = 6
_VAGUE_EVERY = 8
_PRIOR = np.array([1.0, 0, 0, 0])
"""The correction that changes nothing. A few requests move the fit only a little from it."""


class Trial(NamedTuple):
    """A request, scored against a catalog."""

    scores: Floats
    needed: list[int]
    kept: list[int]

    @classmethod
    def of(cls, scores: Floats, needed: list[int]) -> "Trial":
        ranking = np.argsort(-merged(scores)).tolist()
        return cls(scores, needed, ranking[: _FIRST + extra_count(len(scores))])

    @property
    def size(self) -> int:
        return self.scores.shape[1]

    @property
    def met(self) -> bool:
        return set(self.needed) <= set(self.kept)

    @property
    def met_by_first_six(self) -> bool:
        return set(self.needed) <= set(self.kept[:_FIRST])

    def confidence(self, calibration: SelectionCalibration) -> float:
        return confidence(probabilities(self.scores, calibration), self.kept, calibration)


def trials(retriever: Retriever, labelled: LabelledCatalog, most_tools: int, rng: random.Random) -> Iterator[Trial]:
    """Each request against the needed tools of all requests, and others up to `most_tools`."""
    needed = {name for request in labelled.requests for name in request.tools}
    shuffled = sorted(labelled.tools, key=lambda tool: (tool.name not in needed, rng.random()))
    tools = tqdm(shuffled[: max(most_tools, len(needed))], "reading tools", leave=False)
    index = Index({tool.name: retriever.read_tool(tool) for tool in tools})
    for request in tqdm(labelled.requests, "scoring requests", leave=False):
        embeddings, _ = retriever.read_request(ToolRequest(user_message=request.user_message).text)
        yield Trial.of(index.scores(embeddings), index.places(request.tools))


def calibrate(whole: list[Trial], rng: random.Random) -> SelectionCalibration:
    """The likeliest calibration for whether each trial is met, in its catalog and in smaller ones drawn from it."""
    drawn = [_within(trial, size, rng) for trial in whole for size in _CATALOG_SIZES if size < trial.size]
    drawn += [_made_vague(trial, rng) for trial in drawn[::_VAGUE_EVERY]]
    open_trials = [trial for trial in whole + drawn if len(trial.kept) < trial.size]
    if not open_trials:
        return SelectionCalibration()
    met = np.array([trial.met for trial in open_trials])

    def calibration_of(values: Floats) -> SelectionCalibration:
        return SelectionCalibration(temperature=values[0], vague=values[1], clause=values[2])

    def loss(values: Floats) -> float:
        tried = calibration_of(values)
        return _log_loss(np.array([trial.confidence(tried) for trial in open_trials]), met)

    default = SelectionCalibration()
    start, bounds = [default.temperature, default.vague, default.clause], [(0.01, 0.3), (0, 1.5), (0, 1)]
    fitted = calibration_of(minimize(loss, start, method="Nelder-Mead", bounds=bounds, options={"maxfev": 80}).x)

    rows = np.array([features(probabilities(trial.scores, fitted), trial.kept, fitted) for trial in open_trials])
    correction = minimize(lambda w: _log_loss(expit(rows @ w), met) + np.sum((w - _PRIOR) ** 2), _PRIOR).x
    return fitted.model_copy(update={"correction": correction.tolist()})


def _log_loss(predicted: Floats, met: np.ndarray) -> float:
    return -np.log(np.where(met, predicted, 1 - predicted).clip(1e-6)).sum()


def _within(trial: Trial, size: int, rng: random.Random) -> Trial:
    places = list(dict.fromkeys([*trial.needed, *rng.sample(range(trial.size), size)]))
    return Trial.of(trial.scores[:, places], list(range(len(set(trial.needed)))))


def _made_vague(trial: Trial, rng: random.Random) -> Trial:
    """Real requests often point at none of the tools that they turn out to need. Labelled ones seldom do."""
    scores = np.delete(trial.scores, trial.needed, axis=1)
    return Trial.of(scores, [rng.randrange(scores.shape[1])])
