"""Working through many items on several threads, with the results in order."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import chain, islice
from queue import Queue
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_READ_AHEAD = 128


def consume_as_available(items: Iterable[T], consume: Callable[[list[T]], object]) -> None:
    """Calls `consume`, on another thread, with the items that have arrived since its last call.

    No list waits to fill, since a pipe's writer may be awaiting an answer.
    """
    arrived: Queue[T] = Queue(_READ_AHEAD)

    def drain() -> None:
        ready = [arrived.get() for _ in range(arrived.qsize())]
        if ready:
            consume(ready)

    calls: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1, "victor-edge-consumer") as consumer:
        for item in items:
            arrived.put(item)
            calls.append(consumer.submit(drain))
            while calls and calls[0].done():
                calls.popleft().result()
    for call in calls:
        call.result()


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
