"""Ranking a catalog for a request."""

from victor_edge.decisions.tool_selection import ToolChoice, ToolRequest
from victor_edge.runtime.backend import ModelUnavailable
from victor_edge.runtime.settings import EdgeSettings


class ToolSelector:
    def __init__(self, settings: EdgeSettings) -> None:
        self._settings = settings

    def rank(self, request: ToolRequest, deadline: float) -> ToolChoice:
        raise ModelUnavailable("no retriever is installed")

    def close(self) -> None:
        pass
