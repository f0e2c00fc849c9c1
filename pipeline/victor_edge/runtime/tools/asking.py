"""The small tool through which an agent gets hidden tools back."""

from collections.abc import Iterable, Sequence
from typing import Any

from victor_edge.decisions.catalog import name_of

ASK_TOOL = "request_tools"

_NAMES_SHOWN = 40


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
    description = "Load more tools when none of yours fits." + (f" Not loaded: {listed(hidden)}." if hidden else "")
    need = {"type": "string", "description": "Tool names, or what you need to do, or 'all'."}
    schema = {"type": "object", "properties": {"need": need}, "required": ["need"]}
    tool = {"name": ASK_TOOL, "description": description}
    if not isinstance(like, dict) or "function" in like:
        return {"type": "function", "function": tool | {"parameters": schema}}
    key = next((key for key in ("input_schema", "inputSchema") if key in like), "parameters")
    return ({"type": "function"} if like.get("type") == "function" else {}) | tool | {key: schema}


def listed(names: Sequence[str]) -> str:
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")
