"""Ranking a catalog for a request, by a deadline. A new catalog is indexed in the background, once."""

import os
import threading
import time
from collections import Counter
from concurrent.futures import Future
from functools import partial
from operator import is_
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from victor_edge.decisions.catalog import MAX_TOOLS, Tool
from victor_edge.decisions.tool_selection import ToolChoice, ToolRequest, stems
from victor_edge.files.checksums import sha256
from victor_edge.runtime.embedded.worker import Worker, default_threads, parallel_passes
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS, EdgeSettings
from victor_edge.runtime.tools.choice import choose
from victor_edge.runtime.tools.index import Index
from victor_edge.runtime.tools.reader import words_of
from victor_edge.runtime.tools.retriever import SHIPPED_RETRIEVER, Embedding, Retriever
from victor_edge.runtime.tools.store import EmbeddingStore, Stored

_MOST_CATALOGS = 32
_TOOLS_PER_FILE = 200
"""A process that ends while it indexes leaves its finished batches to the next."""

_CatalogKey = tuple[int, int]
"""A process, and the hash of a catalog."""


class _Loaded(NamedTuple):
    retriever: Retriever
    store: EmbeddingStore
    embeddings: LRUCache[str, Embedding]


class ToolSelector:
    """Loading and indexing run on one thread, so nothing is locked. Requests only read, and run side by side."""

    def __init__(self, settings: EdgeSettings) -> None:
        self._settings = settings
        self._indexer, self._choosers = Worker(), Worker(parallel_passes())
        self._loaded: _Loaded | None = None
        self._indexes: dict[_CatalogKey, Future[tuple[Retriever, Index]]] = {}
        self._last_catalog: tuple[list[Tool], int] = [], 0

    def rank(self, request: ToolRequest, deadline: float) -> ToolChoice:
        """The best tools first. An index that misses the deadline is finished for the next caller."""
        if not request.available_tools:
            return ToolChoice(tools=[], confidence=1.0)
        retriever, index = self._index(request.available_tools).result(deadline - time.monotonic())
        return self._choosers.run_here_if_free(partial(choose, retriever, index, request, self._settings), deadline)

    def close(self) -> None:
        """Stops indexing, and frees the retriever once a pass that is under way has ended."""
        self._indexes.clear()
        self._loaded = None

    def _load(self) -> _Loaded:
        # Not a cached_property: that holds a lock while it loads, which a forked child would never get.
        loaded, settings = self._loaded, self._settings
        if not loaded:
            path = Path(settings.retriever).expanduser() if settings.retriever else SHIPPED_RETRIEVER
            retriever = Retriever(path, settings.threads or default_threads(), engine=settings.engine)
            store = EmbeddingStore(f"{sha256(path)} {settings.engine}")
            loaded = self._loaded = _Loaded(retriever, store, LRUCache(MAX_TOOLS))
        return loaded

    def _hash(self, tools: list[Tool]) -> int:
        """Hosts pass one catalog again and again, and its tools are then the very same objects."""
        last, known = self._last_catalog
        if len(tools) != len(last) or not all(map(is_, tools, last)):
            known = hash(tuple([(tool.name, tool.description, tool.arguments) for tool in tools]))
            self._last_catalog = list(tools), known
        return known

    def _index(self, tools: list[Tool]) -> Future[tuple[Retriever, Index]]:
        # An index that was under way at a fork never ends in the child, so each process has its own.
        key = os.getpid(), self._hash(tools)
        new: Future[tuple[Retriever, Index]] = Future()
        index = self._indexes.setdefault(key, new)
        if index is new:
            for oldest in list(self._indexes)[:-_MOST_CATALOGS]:
                self._indexes.pop(oldest, None)
            threading.Thread(target=self._build, args=(key, tools, new), name="victor-edge-index", daemon=True).start()
        return index

    def _build(self, key: _CatalogKey, tools: list[Tool], index: Future[tuple[Retriever, Index]]) -> None:
        """One job for each tool, so that a small catalog need not wait for a large one."""
        run, deadline = self._indexer.run, time.monotonic() + LONGEST_TIMEOUT_MS / 1000
        try:
            loaded = run(self._load, deadline)
            keyed = {loaded.store.key(tool): tool for tool in tools}
            embeddings = run(partial(_recall, loaded, keyed), deadline)
            unread = [tool_key for tool_key in keyed if tool_key not in embeddings]
            for start in range(0, len(unread), _TOOLS_PER_FILE):
                batch = unread[start : start + _TOOLS_PER_FILE]
                for tool_key in batch:
                    if index not in list(self._indexes.values()):
                        raise TimeoutError
                    embeddings[tool_key] = run(partial(_read, loaded, tool_key, keyed[tool_key]), deadline)
                loaded.store.save({k: Stored(embeddings[k].vector, embeddings[k].tokens) for k in batch})
            by_name = {tool.name: embeddings[tool_key] for tool_key, tool in keyed.items()}
            index.set_result((loaded.retriever, Index(by_name, loaded.retriever.learned.toolsets.values())))
        except Exception as error:
            self._indexes.pop(key, None)
            index.set_exception(error)


def _recall(loaded: _Loaded, tools: dict[str, Tool]) -> dict[str, Embedding]:
    """The embeddings that are in memory or on disk."""
    known = {key: loaded.embeddings[key] for key in tools if key in loaded.embeddings}
    for key, stored in loaded.store.load(tools.keys() - known.keys()).items():
        known[key] = loaded.embeddings[key] = Embedding(*stored, Counter(stems(words_of(tools[key]))))
    return known


def _read(loaded: _Loaded, key: str, tool: Tool) -> Embedding:
    if key not in loaded.embeddings:
        loaded.embeddings[key] = loaded.retriever.read_tool(tool)
    return loaded.embeddings[key]
