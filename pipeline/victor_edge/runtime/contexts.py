"""Reading what a host passes as a context."""

from typing import Any

from victor_edge.decisions.base import Context, Moment
from victor_edge.decisions.catalog import Tool
from victor_edge.decisions.tool_selection import ToolRequest
from victor_edge.runtime.cache import content_hash
from victor_edge.runtime.input_limits import check_size

_CATALOG = "available_tools"
_MOST_CATALOGS = 8


class ContextReader:
    """Remembers recent catalogs: hosts pass one again and again, and reading it takes longer than ranking it."""

    def __init__(self) -> None:
        self._catalogs: dict[int, list[Tool]] = {}

    def read(self, moment: Moment, given: Any) -> Context:
        """Raises ValueError for a context that is wrong or too large."""
        has_catalog = moment.context is ToolRequest and isinstance(given, dict)
        key = content_hash(given.get(_CATALOG)) if has_catalog else None
        known = None if key is None else self._catalogs.get(key)
        context = moment.parse(given | {_CATALOG: []} if known else given)
        check_size(context)
        if known:
            return context.model_copy(update={_CATALOG: known})
        if key is not None:
            self._catalogs[key] = getattr(context, _CATALOG)
            for oldest in list(self._catalogs)[:-_MOST_CATALOGS]:
                self._catalogs.pop(oldest, None)
        return context
