"""Choosing the tools that a request needs, and what that saves."""

from victor_edge.runtime.tools.asking import ASK_TOOL, ask_tool
from victor_edge.runtime.tools.cost import CachePrices, Saving, count_tokens, run_saving
from victor_edge.runtime.tools.filter import FilterState, ToolFilter, index_tools

__all__ = [
    "ASK_TOOL",
    "CachePrices",
    "FilterState",
    "Saving",
    "ToolFilter",
    "ask_tool",
    "count_tokens",
    "index_tools",
    "run_saving",
]
