"""Choosing the tools that a request needs, and what that saves."""

from victor_edge.runtime.tools.cost import CachePrices, Saving, count_tokens, run_saving
from victor_edge.runtime.tools.filter import ASK_TOOL, FilterState, ToolFilter, ask_tool

__all__ = ["ASK_TOOL", "CachePrices", "FilterState", "Saving", "ToolFilter", "ask_tool", "count_tokens", "run_saving"]
