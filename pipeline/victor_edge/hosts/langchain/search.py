"""Our ranking in LangChain's own tool search."""

from collections.abc import Sequence

from langchain.agents.middleware.tool_search import SearchHit
from langchain.tools import ToolRuntime
from langchain_core.tools import BaseTool

from victor_edge import EdgeModelProvider


class EdgeToolRetriever:
    """For `ToolSearchMiddleware(retriever=...)`. A search finds `k` tools."""

    def __init__(self, edge: EdgeModelProvider | None = None, k: int = 5) -> None:
        self.edge, self.k = edge or EdgeModelProvider(), k

    def retrieve(self, query: str, tools: Sequence[BaseTool], runtime: ToolRuntime) -> list[SearchHit]:
        by_name = {tool.name: tool for tool in tools}
        return [SearchHit(by_name[name]) for name in self.edge.search_tools(query, tools, self.k)]
