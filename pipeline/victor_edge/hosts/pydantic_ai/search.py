"""Our ranking in pydantic-ai's own tool search."""

import asyncio
from collections.abc import Sequence
from typing import Any

from pydantic_ai import RunContext, ToolDefinition

from victor_edge import EdgeModelProvider


class EdgeSearchStrategy:
    """For `ToolSearch(strategy=...)`. Each query of a search finds `k` tools."""

    def __init__(self, edge: EdgeModelProvider | None = None, k: int = 5) -> None:
        self.edge, self.k = edge or EdgeModelProvider(), k

    async def __call__(
        self, ctx: RunContext[Any], queries: Sequence[str], tools: Sequence[ToolDefinition]
    ) -> list[str]:
        asked = filter(str.strip, queries)
        rankings = [await asyncio.to_thread(self.edge.search_tools, query, tools, self.k) for query in asked]
        # pydantic-ai cuts the list at `max_results`, so each query's best come first.
        return list(dict.fromkeys(name for same_rank in zip(*rankings, strict=False) for name in same_rank))
