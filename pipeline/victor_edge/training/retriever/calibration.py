"""Fitting the retriever's confidence to labelled requests."""

import random
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from tqdm import tqdm

from victor_edge.decisions.catalog import Tool
from victor_edge.decisions.tool_selection import ToolRequest
from victor_edge.model.linear import Floats
from victor_edge.runtime.tools.catalog_files import LabelledCatalog, LabelledRequest
from victor_edge.runtime.tools.index import Index, chance_of_all, chances, merged
from victor_edge.runtime.tools.retriever import Embedding, Retriever, SelectionCalibration

_CATALOG_SIZES = (15, 40, 120, 400)
_KEPT = 6
_VAGUE_EVERY = 5


class Trial(NamedTuple):
    """A request, scored against a catalog."""

    scores: Floats
    needed: list[int]

    @property
    def size(self) -> int:
        return self.scores.shape[1]

    @property
    def kept(self) -> list[int]:
        return np.argsort(-merged(self.scores))[:_KEPT].tolist()

    @property
    def met(self) -> bool:
        return set(self.needed) <= set(self.kept)

    def confidence(self, calibration: SelectionCalibration) -> float:
        kept = self.kept
        return chance_of_all(chances(self.scores, calibration), kept, len(kept) / self.size, calibration)


def trials(retriever: Retriever, labelled: LabelledCatalog, most_tools: int, rng: random.Random) -> list[Trial]:
    """Each request against the needed tools of all requests, and others up to `most_tools`."""
    needed = {name for request in labelled.requests for name in request.tools}
    shuffled = sorted(labelled.tools, key=lambda tool: (tool.name not in needed, rng.random()))
    index = Index(_read_tools(retriever, shuffled[: max(most_tools, len(needed))]))

    def trial(request: LabelledRequest) -> Trial:
        readings = retriever.read_request(ToolRequest(user_message=request.user_message).text)
        return Trial(index.scores(readings), [index.names.index(name) for name in request.tools])

    return [trial(request) for request in tqdm(labelled.requests, "scoring requests", leave=False)]


def calibrate(whole: list[Trial], rng: random.Random) -> SelectionCalibration:
    """The likeliest calibration for whether each trial is met, in its catalog and in smaller ones drawn from it."""
    drawn = [_within(trial, size, rng) for trial in whole for size in _CATALOG_SIZES if size < trial.size]
    drawn += [_made_vague(trial, rng) for trial in drawn[::_VAGUE_EVERY]]
    outcomes = [(trial, trial.met) for trial in whole + drawn]

    def calibration(values: Floats) -> SelectionCalibration:
        return SelectionCalibration(temperature=values[0], vague=values[1], clause=values[2])

    def surprise(values: Floats) -> float:
        tried = calibration(values)
        return -np.log([max(1e-3, abs(trial.confidence(tried) - (not met))) for trial, met in outcomes]).mean()

    start = list(SelectionCalibration().model_dump().values())
    bounds = [(0.01, 0.3), (0, 1.5), (0, 1)]
    return calibration(minimize(surprise, start, method="Nelder-Mead", bounds=bounds, tol=1e-3).x)


def _within(trial: Trial, size: int, rng: random.Random) -> Trial:
    places = list(dict.fromkeys([*trial.needed, *rng.sample(range(trial.size), size)]))
    return Trial(trial.scores[:, places], list(range(len(set(trial.needed)))))


def _made_vague(trial: Trial, rng: random.Random) -> Trial:
    """Real requests often point at none of the tools that they turn out to need. Labelled ones seldom do."""
    scores = np.delete(trial.scores, trial.needed, axis=1)
    return Trial(scores, [rng.randrange(scores.shape[1])])


def _read_tools(retriever: Retriever, tools: Iterable[Tool]) -> dict[str, Embedding]:
    return {tool.name: retriever.read_tool(tool) for tool in tqdm(list(tools), "reading tools", leave=False)}
