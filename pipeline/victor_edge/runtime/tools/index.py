"""A catalog, ready to be scored against requests: by meaning, by shared words, and token by token."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping

import numpy as np

from victor_edge.model.linear import Floats
from victor_edge.runtime.tools.retriever import Embedding, as_floats
from victor_edge.runtime.tools.usage import Toolset, usage_for

# Beside a cosine with a weight of one.
_WORDS_WEIGHT, TOKENS_WEIGHT = 0.05, 0.5
_SHORTLIST = 24
"""How many tools are compared token by token."""
_TEMPERATURE = 0.07
_K1, _B = 1.2, 0.75


class Index:
    def __init__(self, tools: Mapping[str, Embedding], toolsets: Collection[Toolset] = ()) -> None:
        self.names = list(tools)
        self._places = {name: place for place, name in enumerate(tools)}
        self.usage = usage_for(self.names, toolsets)
        self._vectors = np.stack([tool.vector for tool in tools.values()])
        self._tokens = [tool.tokens for tool in tools.values()]
        self._words = _bm25(list(tools.values()))

    def places(self, names: list[str]) -> list[int]:
        return [self._places[name] for name in names]

    def scores(self, request: list[Embedding]) -> Floats:
        """A row for the whole request and one for each clause; a column for each tool."""
        return np.stack([self._against(embedding) for embedding in request])

    def _against(self, embedding: Embedding) -> Floats:
        scores = np.vecdot(self._vectors, embedding.vector)
        for stem in embedding.stems.keys() & self._words.keys():
            tools, weights = self._words[stem]
            scores[tools] += _WORDS_WEIGHT * weights
        shortlist = np.argpartition(-scores, min(_SHORTLIST, len(scores)) - 1)[:_SHORTLIST]
        tokens = [self._tokens[tool] for tool in shortlist]
        cosines = np.vecdot(as_floats(np.concatenate(tokens))[:, None], as_floats(embedding.tokens))
        # For each token of the request, the nearest token of each tool.
        nearest = np.maximum.reduceat(cosines, np.cumsum([0, *map(len, tokens[:-1])])).mean(axis=1)
        bonus = np.full_like(scores, nearest.min())
        bonus[shortlist] = nearest
        return scores + TOKENS_WEIGHT * bonus


def merged(scores: Floats) -> Floats:
    """The request and each clause share out one vote, so that a clear need does not crowd out a vague one."""
    odds = np.exp((scores - scores.max(axis=1, keepdims=True)) / _TEMPERATURE)
    return (odds / odds.sum(axis=1, keepdims=True)).sum(axis=0)


def _bm25(tools: list[Embedding]) -> dict[str, tuple[np.ndarray, Floats]]:
    """For each stem, the tools that have it and its weight in each. A stem that only one tool has weighs about one."""
    usual_length = max(1, sum(tool.stems.total() for tool in tools)) / len(tools)
    postings: dict[str, dict[int, float]] = defaultdict(dict)
    for place, tool in enumerate(tools):
        damping = _K1 * (1 - _B + _B * tool.stems.total() / usual_length)
        for stem, count in tool.stems.items():
            postings[stem][place] = count * (_K1 + 1) / (count + damping)

    def rarity(found: int) -> float:
        return math.log(1 + (len(tools) - found + 0.5) / (found + 0.5)) / math.log(1 + len(tools))

    return {
        stem: (np.array(list(found)), np.array(list(found.values()), np.float32) * rarity(len(found)))
        for stem, found in postings.items()
    }
