"""Ranking a catalog for a request, by a deadline. A new catalog is indexed in the background, once."""

import os
import threading
import time
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import numpy as np
from cachetools import LRUCache

from victor_edge.decisions.catalog import MAX_TOOLS, Tool
from victor_edge.decisions.tool_selection import ToolChoice, ToolRequest
from victor_edge.runtime.answer_caps import capped, has_own_cap
from victor_edge.runtime.embedded.worker import Worker, default_threads
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS, EdgeSettings
from victor_edge.runtime.tools.index import Index, chance_of_all, chances, merged
from victor_edge.runtime.tools.retriever import SHIPPED_RETRIEVER, Embedding, Retriever

_MOST_CATALOGS = 32
_MOST_EXTRA = 12
_EXTRA_CHANCE = 0.04
"""The chance of being needed from which a tool is worth its schema."""
_HABIT_MARGIN = 0.25
"""Where past runs say what a vague request needs, a tool must score this much higher to count as asked for."""

_ToolKey = tuple[str, str, tuple[str, ...]]
_CatalogKey = tuple[int, tuple[_ToolKey, ...]]


class ToolSelector:
    """Only the worker's thread touches the retriever and the readings, so nothing is locked."""

    def __init__(self, settings: EdgeSettings) -> None:
        self._settings = settings
        self._worker = Worker()
        self._loaded: Retriever | None = None
        self._readings: LRUCache[_ToolKey, Embedding] = LRUCache(MAX_TOOLS)
        self._indexes: dict[_CatalogKey, Future[Index]] = {}

    def rank(self, request: ToolRequest, deadline: float) -> ToolChoice:
        """The best tools first. An index that misses the deadline is finished for the next caller."""
        if not request.available_tools:
            return ToolChoice(tools=[], confidence=1.0)
        index = self._index(request.available_tools).result(deadline - time.monotonic())
        return self._worker.run(partial(self._choose, index, request), deadline)

    def close(self) -> None:
        """Stops indexing, and frees the retriever once a pass that is under way has ended."""
        self._indexes.clear()
        self._readings = LRUCache(MAX_TOOLS)
        self._loaded = None

    @property
    def _retriever(self) -> Retriever:
        # Not a cached_property: that holds a lock while it loads, which a forked child would never get.
        if not (retriever := self._loaded):
            path = Path(self._settings.retriever).expanduser() if self._settings.retriever else SHIPPED_RETRIEVER
            retriever = self._loaded = Retriever(
                path, self._settings.threads or default_threads(), engine=self._settings.engine
            )
        return retriever

    def _index(self, tools: list[Tool]) -> Future[Index]:
        # An index that was under way at a fork never ends in the child, so each process has its own.
        key = os.getpid(), tuple([(tool.name, tool.description, tool.arguments) for tool in tools])
        new: Future[Index] = Future()
        if (index := self._indexes.setdefault(key, new)) is new:
            for oldest in list(self._indexes)[:-_MOST_CATALOGS]:
                self._indexes.pop(oldest, None)
            threading.Thread(target=self._build, args=(key, tools, new), name="victor-edge-index", daemon=True).start()
        return index

    def _build(self, key: _CatalogKey, tools: list[Tool], index: Future[Index]) -> None:
        """One job for each tool, so that requests about other catalogs are served in between."""
        try:
            readings, deadline = {}, time.monotonic() + LONGEST_TIMEOUT_MS / 1000
            for tool_key, tool in zip(key[1], tools, strict=True):
                if index not in list(self._indexes.values()):
                    raise TimeoutError
                readings[tool.name] = self._worker.run(partial(self._read, tool_key, tool), deadline)
            toolsets = self._worker.run(lambda: self._retriever.learned.toolsets, deadline)
            index.set_result(Index(readings, toolsets.values()))
        except Exception as error:
            self._indexes.pop(key, None)
            index.set_exception(error)

    def _read(self, key: _ToolKey, tool: Tool) -> Embedding:
        return self._readings.get(key) or self._readings.setdefault(key, self._retriever.read_tool(tool))

    def _choose(self, index: Index, request: ToolRequest) -> ToolChoice:
        calibration, usage = self._retriever.learned.calibration, None if request.top_k else index.usage
        readings = self._retriever.read_request(request.text)
        scores = index.scores(readings)
        if usage:
            calibration = calibration.model_copy(update={"vague": calibration.vague + _HABIT_MARGIN})
        # A message without a word of its own points at no tool, whatever its vector happens to be near.
        meant = chances(scores, calibration) * bool(readings[0].stems)
        needed = 1 - (1 - meant.max(axis=0)) * (1 - np.array(usage.shares)) if usage else merged(scores)
        named = set(request.named_tools)
        needed[[place for place, name in enumerate(index.names) if name in named]] += needed.max() + 1
        places = {index.names[place]: place for place in np.argsort(-needed, kind="stable").tolist()}
        tools, extra = capped(list(places), request, self._settings), []
        if usage and not has_own_cap(self._settings):
            likely = (name for name, place in places.items() if needed[place] >= _EXTRA_CHANCE)
            extra = [name for name in likely if name not in tools][:_MOST_EXTRA]
        kept = [places[name] for name in tools + extra]
        confidence = chance_of_all(meant, kept, 1 if usage else len(kept) / len(places), calibration)
        return ToolChoice(
            tools=tools, extra=extra, confidence=confidence * (usage.covered(tools + extra) if usage else 1)
        )
