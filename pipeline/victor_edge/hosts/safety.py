"""Keeping our faults out of the host."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from victor_edge.runtime.provider import logger

P = ParamSpec("P")
T = TypeVar("T")


def safely(step: Callable[P, T]) -> Callable[P, T | None]:
    """A fault of ours leaves the agent as it would be without that step."""

    @wraps(step)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T | None:
        try:
            return step(*args, **kwargs)
        except Exception as error:
            logger.warning("%s was skipped: %r", step.__name__, error)
            return None

    return guarded
