"""Whether to make a failed call again, and after how long."""

import asyncio
import random
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp

from victor_edge.decisions.names import fold
from victor_edge.decisions.text import ends
from victor_edge.hosts.langchain.advisor import Advisor
from victor_edge.hosts.langchain.options import Options
from victor_edge.hosts.safety import safely
from victor_edge.llm.clients.failures import retry_after

T = TypeVar("T")

_SAFE_MARKS = {"idempotent", "idempotenthint", "readonlyhint"}
_ASKED_WAIT = re.compile(r"(?:retry.after|(?:try again|retry) (?:in|after))\W{0,3}((?:\d[\d.]* ?[a-z]* ?){1,3})", re.I)
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|m|h|d|)")
_SECONDS = {"ms": 0.001, "milli": 0.001, "": 1, "m": 60, "h": 3600, "d": 86400}


def safe_to_repeat(tool: BaseTool | None, options: Options) -> bool:
    """No error proves that a call did nothing: a payment can time out after it was made. So the tool must say so."""
    if tool is None:
        return False
    metadata = tool.metadata or {}
    # `langchain.mcp` nests a server's annotations; `langchain-mcp-adapters` does not.
    marks = metadata | metadata.get("mcp", {}).get("tool", {}).get("annotations", {})
    marked = any(value is True and fold(key).replace("_", "") in _SAFE_MARKS for key, value in marks.items())
    return marked or tool.name in options.retry_tools


def failed(outcome: object) -> bool:
    if isinstance(outcome, ToolMessage):
        return outcome.status == "error"
    return isinstance(outcome, Exception) and not isinstance(outcome, GraphBubbleUp)  # An interrupt is no failure.


class RetryPolicy:
    """Counts the retries of one call, and their waits."""

    def __init__(self, advisor: Advisor, options: Options) -> None:
        self._advisor, self._options = advisor, options
        self._made, self._waited = 0, 0.0

    def pause(self, failure: ToolMessage | Exception) -> float | None:
        """Seconds to wait before the next attempt, or None to give up."""
        if self._made >= self._options.max_retries:
            return None
        text = _describe(failure)
        kind = self._advisor.verdict("ERROR_CLASSIFICATION", {"error_message": text}, stock="permanent")
        at_once = kind == "retryable" and not self._made
        backoff = 0 if at_once else self._options.retry_delay * 2**self._made * random.uniform(1, 1.25)
        seconds = max(backoff, _asked_wait(failure, text))
        self._made, self._waited = self._made + 1, self._waited + seconds
        return None if kind == "permanent" or self._waited > self._options.max_wait else seconds


def retrying(attempt: Callable[[], T], retries: RetryPolicy | None) -> T:
    while True:
        try:
            result = attempt()
            seconds = _pause(retries, result)
            if seconds is None:
                return result
        except Exception as error:
            seconds = _pause(retries, error)
            if seconds is None:
                raise
        time.sleep(seconds)


async def aretrying(attempt: Callable[[], Awaitable[T]], retries: RetryPolicy | None) -> T:
    while True:
        try:
            result = await attempt()
            seconds = await asyncio.to_thread(_pause, retries, result) if failed(result) else None
            if seconds is None:
                return result
        except Exception as error:
            seconds = await asyncio.to_thread(_pause, retries, error)
            if seconds is None:
                raise
        await asyncio.sleep(seconds)


@safely
def _pause(retries: RetryPolicy | None, outcome: Any) -> float | None:
    return retries.pause(outcome) if retries and failed(outcome) else None


def _describe(failure: ToolMessage | Exception) -> str:
    text = failure.text if isinstance(failure, ToolMessage) else f"{type(failure).__name__}: {failure}"
    # Only the body tells spent credit from a rate limit, and HTTP clients leave it out of their message.
    with suppress(Exception):
        text += " " + getattr(failure, "response").text  # noqa: B009
    return ends(text, 2000, 2000)


def _asked_wait(failure: object, text: str) -> float:
    headers = getattr(getattr(failure, "response", failure), "headers", None) or {}
    if (wait := retry_after({name.lower(): value for name, value in headers.items()})) is not None:
        return wait
    asked = _ASKED_WAIT.search(text)
    return sum(float(n) * _SECONDS[unit] for n, unit in _DURATION.findall(asked[1].lower())) if asked else 0
