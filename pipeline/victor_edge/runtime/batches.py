"""Working through many items on several threads, with the results in order."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import chain, islice
from queue import Queue
from threading import Thread
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_READ_AHEAD = 128


def as_available(items: Iterable[T]) -> Iterator[list[T]]:
    """Lists of the items that have arrived so far. A pipe's writer may await an answer, so no list waits to fill."""
    arrived: Queue[Any] = Queue(_READ_AHEAD)
    end: Future[None] = Future()

    def read() -> None:
        try:
            for item in items:
                arrived.put(item)
            end.set_result(None)
        except Exception as error:
            end.set_exception(error)
        arrived.put(end)

    Thread(target=read, name="victor-edge-reader", daemon=True).start()
    while True:
        ready = [arrived.get()]
        ready += [arrived.get() for _ in range(arrived.qsize())]
        if ready[-1] is end:
            yield ready[:-1]
            return end.result()
        yield ready


def map_in_parallel(
    function: Callable[[T], R],
    items: Iterable[T],
    threads: int,
    key: Callable[[T], Hashable | None] = lambda item: None,
) -> Iterator[R]:
    """Reads only a little ahead. Items with the same key run one after the other, as they would in a loop."""
    remaining = iter(items)
    first = list(islice(remaining, 2))
    if len(first) < 2 or threads == 1:
        yield from map(function, chain(first, remaining))
        return

    def run(item: T, earlier: list[Future[R]]) -> R:
        if earlier:
            wait(earlier)
        return function(item)

    pending: deque[tuple[Hashable | None, Future[R]]] = deque()
    pool = ThreadPoolExecutor(threads, "victor-edge-batch")
    try:
        for item in chain(first, remaining):
            own = key(item)
            earlier = [] if own is None else [future for other, future in pending if other == own]
            pending.append((own, pool.submit(run, item, earlier)))
            if len(pending) > _READ_AHEAD:
                yield pending.popleft()[1].result()
        while pending:
            yield pending.popleft()[1].result()
    finally:
        pool.shutdown(cancel_futures=True)
