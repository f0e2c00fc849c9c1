"""Recent answers, by decision and context."""

import json
from hashlib import blake2b
from threading import Lock

from cachetools import TTLCache
from pydantic import BaseModel

from victor_edge.decisions.base import Answer

_MOST_ANSWERS = 4096
_encode = json.JSONEncoder(default=BaseModel.model_dump).encode


class Cache:
    def __init__(self, seconds: float) -> None:
        self._answers: TTLCache[tuple[str, bytes], Answer] = TTLCache(_MOST_ANSWERS, seconds)
        self._lock = Lock()

    def key(self, context: object) -> bytes | None:
        """None where the cache is off or the context has no faithful JSON form."""
        try:
            return blake2b(_encode(context).encode(), digest_size=16).digest() if self._answers.ttl else None
        except Exception:
            return None

    # Neither method waits for the lock: a miss is cheap, and a lock that was held during a fork is held for ever.

    def get(self, decision: str, key: bytes | None) -> Answer | None:
        if key is None or not self._lock.acquire(blocking=False):
            return None
        try:
            answer = self._answers.get((decision, key))
        finally:
            self._lock.release()
        return answer and _copy(answer)

    def put(self, decision: str, key: bytes | None, answer: Answer) -> None:
        if key is not None and self._lock.acquire(blocking=False):
            try:
                self._answers[decision, key] = _copy(answer)
            finally:
                self._lock.release()


def _copy(answer: Answer) -> Answer:
    """Answers are frozen, but a caller can still change their lists."""
    lists = {field: value.copy() for field, value in vars(answer).items() if isinstance(value, list)}
    return answer.model_copy(update=lists) if lists else answer
