"""The small tool through which an agent gets hidden tools back from a `ToolFilter`."""

from collections.abc import Iterable, Sequence
from typing import Any

from victor_edge.decisions.catalog import Tool, read_tools
from victor_edge.runtime.tools.dialects import in_dialect, may_hide, replace_tools

ASK_TOOL = "request_tools"

_NAMES_SHOWN = 40


def with_ask_tool(tools: Sequence[Any], hidden: Iterable[str]) -> list[Any]:
    """The tools that are not hidden, and the way back to those that are."""
    unsent, catalog = set(hidden), read_tools(tools)
    held_back = [tool.name for tool in catalog if tool.name in unsent and may_hide(tool)]
    has_own = any(tool.name == ASK_TOOL for tool in catalog)
    return replace_tools(tools, unsent, [] if has_own else [_ask_tool(held_back)])


def ask_tool(hidden: Sequence[str] = (), like: Any = None) -> Any:
    """The schema of `ASK_TOOL` in the dialect of the tool `like`; by default, that of OpenAI's chat completions."""
    return in_dialect(_ask_tool(hidden), like)


def listed(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def _ask_tool(hidden: Sequence[str]) -> Tool:
    description = "Load more tools when none of yours fits." + (f" Not loaded: {listed(hidden)}." if hidden else "")
    need = {"type": "string", "description": "Tool names, or what you need to do, or 'all'."}
    schema = {"type": "object", "properties": {"need": need}, "required": ["need"]}
    return Tool(name=ASK_TOOL, description=description, parameters=schema)
