"""Our ranking in FastMCP's own tool search."""

import asyncio
from collections.abc import Sequence
from typing import Any

from victor_edge import EdgeModelProvider
from victor_edge.extras import missing_extra

try:
    from fastmcp.server.transforms.search import BM25SearchTransform
    from fastmcp.tools import Tool
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(missing_extra(error, "fastmcp"), name=error.name) from error


class EdgeSearchTransform(BM25SearchTransform):
    """For `server.add_transform(...)`. It has the tools and the keywords of `BM25SearchTransform`."""

    def __init__(self, edge: EdgeModelProvider | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.edge = edge or EdgeModelProvider()

    async def _search(self, tools: Sequence[Tool], query: str) -> Sequence[Tool]:
        by_name = {tool.name: tool for tool in tools}
        names = await asyncio.to_thread(self.edge.search_tools, query, tools, self._max_results)
        return [by_name[name] for name in names]
