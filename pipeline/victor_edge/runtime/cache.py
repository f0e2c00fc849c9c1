"""Recent answers, by decision and context."""

import pickle
from enum import Enum
from threading import Lock
from typing import Any

from cachetools import TTLCache

from victor_edge.decisions.base import Answer, Context
from victor_edge.runtime.input_limits import MAX_CHARACTERS

_MOST_ANSWERS = 4096


class _Digest:
    """A file that keeps only a hash of what is written. Python keys that hash at random in each process."""

    size = value = 0

    def write(self, data: bytes) -> None:
        self.size += len(data)
        if self.size > MAX_CHARACTERS:
            raise OverflowError
        self.value = hash((self.value, data))


class _PlainData(pickle.Pickler):
    """Several times as fast as JSON. Nothing is ever unpickled, and no code of the host's objects is run."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Context):
            return dict, (vars(value),)
        if isinstance(value, type | Enum):
            return NotImplemented
        raise TypeError


def content_hash(value: object) -> int | None:
    """None where the value is huge or not plain data."""
    digest = _Digest()
    pickler = _PlainData(digest)
    pickler.fast = True  # Without a memo, equal values give equal bytes whichever objects they share.
    try:
        pickler.dump(value)
    except Exception:
        return None
    return digest.value


class Cache:
    def __init__(self, seconds: float) -> None:
        self._answers: TTLCache[tuple[str, int], Answer] = TTLCache(_MOST_ANSWERS, seconds)
        self._on = seconds > 0
        self._lock = Lock()

    def key(self, context: object) -> int | None:
        """None where the cache is off, or the context is huge or not plain data."""
        return content_hash(context) if self._on else None

    # Neither method waits for the lock: a miss is cheap, and a lock that was held during a fork is held for ever.

    def get(self, decision: str, key: int | None) -> Answer | None:
        if key is None or not self._lock.acquire(blocking=False):
            return None
        try:
            return _copy(self._answers[decision, key])
        except KeyError:
            return None
        finally:
            self._lock.release()

    def put(self, decision: str, key: int | None, answer: Answer) -> None:
        if key is not None and self._lock.acquire(blocking=False):
            try:
                self._answers[decision, key] = _copy(answer)
            finally:
                self._lock.release()


def _copy(answer: Answer) -> Answer:
    """Answers are frozen, but a caller can still change their lists."""
    lists = {field: value.copy() for field, value in vars(answer).items() if isinstance(value, list)}
    return answer.model_copy(update=lists) if lists else answer
