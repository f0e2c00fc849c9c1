"""The tool filter. The SDK's items have no room for a note, so each run makes the same choice again."""

import asyncio
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from agents import FunctionTool
from agents.tool_context import ToolContext

from victor_edge import EdgeModelProvider
from victor_edge.hosts.dispatch import direct_call, first_request, fixed_answer
from victor_edge.hosts.safety import safely
from victor_edge.runtime.tools import CALL_TOOL, choose_hidden, fixed_tools


class _FixedTool(FunctionTool):
    """One of our two."""


def edge_tools(edge: EdgeModelProvider) -> list[FunctionTool]:
    """Add these to an agent's tools to have them filtered. They are sent only where that pays."""

    async def answer(context: ToolContext[Any], arguments: str) -> str:
        tools = await context.agent.get_all_tools(context) if context.agent else []
        return await asyncio.to_thread(fixed_answer, edge, _plain(tools), context.tool_name, _parsed(arguments))

    return [
        _FixedTool(tool.name, tool.description, tool.parameters or {}, answer, strict_json_schema=False)
        for tool in fixed_tools([])
    ]


class RunSelection:
    """One run's choice of tools. It is made anew for an agent that takes over with other tools."""

    def __init__(self, edge: EdgeModelProvider, enabled: bool) -> None:
        self._edge, self._enabled = edge, enabled
        self._names: list[str] = []
        self._hidden: list[str] = []

    def narrow(self, arguments: dict[str, Any], items: list[Any], is_partial: bool) -> dict[str, Any]:
        """A model call's arguments as the provider gets them."""
        ours = {tool.name: tool for tool in arguments["tools"] if isinstance(tool, _FixedTool)}
        tools = [tool for tool in arguments["tools"] if not isinstance(tool, _FixedTool)]
        plain = _plain(tools) if ours else {}
        if list(plain) != self._names:
            may_choose = plain and self._enabled and not is_partial
            chosen = safely(self._choose)(tools, items, arguments["system_instructions"]) if may_choose else None
            self._names, self._hidden = list(plain), [name for name in chosen or () if name in plain]
        hidden = {name for name in self._hidden if name != arguments["model_settings"].tool_choice}
        if not hidden:
            return arguments | {"tools": tools}
        shown = [tool for tool in tools if tool.name not in hidden or tool is not plain[tool.name]]
        fixed = [replace(ours[tool.name], description=tool.description) for tool in fixed_tools(self._hidden)]
        return arguments | {"tools": shown + fixed, "input": [_as_sent(item, hidden) for item in items]}

    def widen(self, output: Iterable[Any]) -> None:
        """Turns calls of `CALL_TOOL` into direct ones."""
        for item in output if self._hidden else ():
            direct = direct_call(item.name, item.arguments, self._names) if item.type == "function_call" else None
            if direct:
                item.name, item.arguments = direct[0], json.dumps(direct[1], ensure_ascii=False)

    def _choose(self, tools: list[Any], items: list[Any], instructions: str | None) -> list[str]:
        return choose_hidden(self._edge, tools, first_request(items), instructions or "").hidden


def _plain(tools: list[Any]) -> dict[str, FunctionTool]:
    """The tools that a name alone can call."""
    functions = (tool for tool in tools if isinstance(tool, FunctionTool) and not isinstance(tool, _FixedTool))
    return {tool.name: tool for tool in functions if tool.qualified_name == tool.name}


def _as_sent(item: Any, hidden: set[str]) -> Any:
    if item.get("type") != "function_call" or item["name"] not in hidden or item.get("namespace"):
        return item
    call = {"name": item["name"], "arguments": _parsed(item["arguments"])}
    return item | {"name": CALL_TOOL, "arguments": json.dumps(call, ensure_ascii=False)}


def _parsed(arguments: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(arguments)
    return arguments
