"""One conversation's tools: chosen once and then held, because every change rewrites the provider's prompt cache."""

import logging
import re
from collections.abc import Iterable, Sequence
from functools import partial
from threading import Thread
from typing import TYPE_CHECKING, Any, TypedDict

from victor_edge.decisions.catalog import Tool, read_tools
from victor_edge.decisions.result import DecisionResult
from victor_edge.runtime.answer_caps import has_own_cap
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS
from victor_edge.runtime.tools.asking import ASK_TOOL, listed, with_ask_tool
from victor_edge.runtime.tools.cost import cost_little, count_tokens
from victor_edge.runtime.tools.dialects import may_hide

if TYPE_CHECKING:
    from victor_edge.runtime.provider import EdgeModelProvider

logger = logging.getLogger("victor_edge")

FORMAT_VERSION = 1
PATIENCE_MS = 3000
"""The deadline unless `timeout_ms` is set. The choice lasts a conversation, so it may wait for a catalog's index."""


class FilterState(TypedDict):
    format_version: int
    hidden: list[str]
    """A tool that joins the catalog later is not among these, so it is sent."""


class ToolFilter:
    """Create one for each conversation, or for each model call from the `state` that the last one left.

    Tools are OpenAI, Anthropic or MCP schemas, or bare names. No method raises. They wait for the model until
    a deadline, so call them through `asyncio.to_thread` in async code.
    """

    def __init__(
        self, edge: "EdgeModelProvider", state: FilterState | None = None, timeout_ms: float | None = None
    ) -> None:
        self._edge = edge
        default_ms = edge.settings.timeout_ms if "timeout_ms" in edge.settings.model_fields_set else PATIENCE_MS
        self._timeout_ms = default_ms if timeout_ms is None else timeout_ms
        self.state = state
        """Plain data for the host to store. None until the tools are chosen."""
        self.result: DecisionResult | None = None
        """The last decision that this object asked for."""

    @property
    def hidden(self) -> list[str]:
        """The names of the tools that are held back. A state that cannot be read hides nothing."""
        known = isinstance(self.state, dict) and self.state.get("format_version") == FORMAT_VERSION
        return list(self.state.get("hidden") or ()) if self.state and known else []

    @property
    def failure(self) -> str | None:
        """Why no model answered this object's last question, if none did."""
        if self.result and self.result.source != "heuristic":
            return None
        return (self.result and self.result.error) or "tool selection is turned off in the settings"

    def select(
        self,
        tools: Sequence[Any],
        user_message: str = "",
        previous_reply: str | None = None,
        recent_tools: Iterable[str] = (),
    ) -> list[Any]:
        """The tools to send: the given objects in their order, then `ask_tool` if any is hidden.

        Only the first call reads the message. When the model is unsure or fails, all tools are sent from then on.
        """
        try:
            if self.state is None:
                self._hide([])
                self._hide(self._unneeded(tools, user_message, previous_reply, list(recent_tools)))
            return with_ask_tool(tools, self.hidden)
        except Exception as error:
            logger.warning("tool filter: %r; sending all tools", error)
            return list(tools)

    def ask(self, tools: Sequence[Any], need: object = "") -> str:
        """Answers the agent's call of `ASK_TOOL`, whose argument is `need`. The next `select` holds the new tools."""
        hidden = self.hidden
        try:
            wanted = self._matching(tools, str(need or "").strip())
        except Exception as error:
            logger.warning("tool filter: %r; sending all tools", error)
            wanted = set(hidden)
        self._hide([name for name in hidden if name not in wanted])
        if not self.hidden:
            return "All tools are now available."
        added = listed([name for name in hidden if name in wanted])
        return f"Now available: {added}. If none fits, ask for 'all'."

    def _hide(self, names: list[str]) -> None:
        self.state = FilterState(format_version=FORMAT_VERSION, hidden=names)

    def _unneeded(self, tools: Sequence[Any], message: str, previous: str | None, recent: list[str]) -> list[str]:
        candidates = _candidates(tools)
        result = self._rank(candidates, user_message=message, previous_reply=previous, recent_tools=recent)
        if result.unsure or result.source == "heuristic":
            return []
        kept = {*result.output.tools, *result.output.extra}
        unneeded = [tool.name for tool in candidates if tool.name not in kept]
        return unneeded if count_tokens(with_ask_tool(tools, unneeded)) < count_tokens(tools) else []

    def _rank(self, tools: list[Any], **request: Any) -> DecisionResult:
        self.result = self._edge.classify_sync("TOOL_SELECTION", request | {"available_tools": tools}, self._timeout_ms)
        return self.result

    def _matching(self, tools: Sequence[Any], need: str) -> set[str]:
        hidden = set(self.hidden)
        words = {word.strip(".") for word in re.findall(r"[\w.-]+", need)}
        if not words or need.strip("'\".").lower() == "all":
            return hidden
        if not has_own_cap(self._edge.settings) and cost_little(tools, hidden):
            return hidden
        if words <= hidden:
            return words
        result = self._rank([tool for tool in _candidates(tools) if tool.name in hidden], user_message=need)
        return hidden if result.source == "heuristic" else {*result.output.tools, *words & hidden}


def index_tools(edge: "EdgeModelProvider", tools: Sequence[Any], wait: bool = False) -> None:
    """Indexes a catalog ahead of its first request: in the background, unless you `wait`. Never raises."""
    request = {"user_message": "", "available_tools": list(tools), "top_k": 1}
    index = partial(edge.classify_sync, "TOOL_SELECTION", request, LONGEST_TIMEOUT_MS)
    if edge.settings.provider != "embedded":
        return
    if wait:
        index()
    else:
        Thread(target=index, name="victor-edge-index", daemon=True).start()


def _candidates(tools: Sequence[Any]) -> list[Tool]:
    return [tool for tool in read_tools(tools) if may_hide(tool) and tool.name != ASK_TOOL]
