"""Choosing the tools that a request needs, and what that saves."""

from victor_edge.runtime.tools.asking import ASK_TOOL, ask_tool
from victor_edge.runtime.tools.cost import CachePrices, Saving, count_tokens, run_saving
from victor_edge.runtime.tools.filter import FilterState, ToolFilter, index_tools
from victor_edge.runtime.tools.fixed_list import (
    CALL_TOOL,
    FIND_TOOL,
    FirstChoice,
    choose_hidden,
    find_tools,
    fixed_tools,
    unwrap_call,
    with_fixed_tools,
)

__all__ = [
    "ASK_TOOL",
    "CALL_TOOL",
    "FIND_TOOL",
    "CachePrices",
    "FilterState",
    "FirstChoice",
    "Saving",
    "ToolFilter",
    "ask_tool",
    "choose_hidden",
    "count_tokens",
    "find_tools",
    "fixed_tools",
    "index_tools",
    "run_saving",
    "unwrap_call",
    "with_fixed_tools",
]
