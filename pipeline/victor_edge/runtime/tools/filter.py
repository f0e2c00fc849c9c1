"""One conversation's tools: chosen once and then held, because every change rewrites the provider's prompt cache."""

import logging
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypedDict

from victor_edge.decisions.catalog import name_of

if TYPE_CHECKING:
    from victor_edge.runtime.provider import EdgeModelProvider

logger = logging.getLogger("victor_edge")

FORMAT_VERSION = 1
ASK_TOOL = "request_tools"
"""The name of the tool through which the agent gets hidden tools back."""

_NAMES_SHOWN = 40


class FilterState(TypedDict):
    format_version: int
    hidden: list[str]
    """A tool that joins the catalog later is not among these, so it is sent."""


class ToolFilter:
    """Create one for each conversation, or for each model call from the `state` that the last one left.

    Tools are OpenAI, Anthropic or MCP schemas, or bare names. No method raises. They may wait for the model until
    `timeout_ms`, so call them through `asyncio.to_thread` in async code.
    """

    def __init__(self, edge: "EdgeModelProvider", state: FilterState | None = None) -> None:
        self._edge = edge
        self.state = state
        """Plain data for the host to store. None until the tools are chosen."""

    @property
    def hidden(self) -> list[str]:
        """The names of the tools that are held back. A state that cannot be read hides nothing."""
        known = isinstance(self.state, dict) and self.state.get("format_version") == FORMAT_VERSION
        return list(self.state.get("hidden") or ()) if self.state and known else []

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
        added = _listed([name for name in hidden if name in wanted])
        return f"Now available: {added}. If none fits, ask for 'all'."

    def _hide(self, names: list[str]) -> None:
        self.state = FilterState(format_version=FORMAT_VERSION, hidden=names)

    def _unneeded(self, tools: Sequence[Any], message: str, previous: str | None, recent: list[str]) -> list[str]:
        named = [tool for tool in tools if name_of(tool) not in (None, ASK_TOOL)]
        request = {"user_message": message, "previous_reply": previous, "recent_tools": recent}
        result = self._edge.classify_sync("TOOL_SELECTION", request | {"available_tools": named})
        if result.unsure or result.source == "heuristic":
            return []
        kept = set(result.output.tools)
        return [name for tool in named if (name := name_of(tool)) and name not in kept]

    def _matching(self, tools: Sequence[Any], need: str) -> set[str]:
        hidden = set(self.hidden)
        words = {word.strip(".") for word in re.findall(r"[\w.-]+", need)}
        if not words or need.strip("'\".").lower() == "all":
            return hidden
        if words <= hidden:
            return words
        offered = [tool for tool in tools if name_of(tool) in hidden]
        result = self._edge.classify_sync("TOOL_SELECTION", {"user_message": need, "available_tools": offered})
        return hidden if result.source == "heuristic" else {*result.output.tools, *words & hidden}


def with_ask_tool(tools: Sequence[Any], hidden: Iterable[str]) -> list[Any]:
    """The tools that are not hidden, and the way back to those that are."""
    unsent = set(hidden)
    names = [name_of(tool) for tool in tools]
    held_back = [name for name in names if name and name in unsent]
    sent = [tool for tool, name in zip(tools, names, strict=True) if name not in unsent]
    if not held_back or ASK_TOOL in names:
        return sent
    return [*sent, ask_tool(held_back, like=tools[names.index(held_back[0])])]


def ask_tool(hidden: Sequence[str] = (), like: Any = None) -> Any:
    """The schema of `ASK_TOOL` in the dialect of the tool `like`; by default, that of OpenAI's chat completions."""
    if isinstance(like, str):
        return ASK_TOOL
    description = "Load more tools when none of yours fits." + (f" Not loaded: {_listed(hidden)}." if hidden else "")
    need = {"type": "string", "description": "Tool names, or what you need to do, or 'all'."}
    schema = {"type": "object", "properties": {"need": need}, "required": ["need"]}
    tool = {"name": ASK_TOOL, "description": description}
    if not isinstance(like, dict) or "function" in like:
        return {"type": "function", "function": tool | {"parameters": schema}}
    key = next((key for key in ("input_schema", "inputSchema") if key in like), "parameters")
    return ({"type": "function"} if like.get("type") == "function" else {}) | tool | {key: schema}


def _listed(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")
