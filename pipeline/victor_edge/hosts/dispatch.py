"""What the adapters share to keep one tool list for a whole conversation.

The provider sees hidden tools only through `CALL_TOOL`. The host sees each such call as a direct one, so it validates,
approves and logs it like any other.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from victor_edge import EdgeModelProvider
from victor_edge.logs.messages import transcript_of
from victor_edge.runtime.tools import CALL_TOOL, FIND_TOOL, find_tools, unwrap_call

FIXED = (FIND_TOOL, CALL_TOOL)


def first_request(messages: Iterable[Any]) -> str:
    """Tools are chosen for this one, so a host that keeps nothing of ours gets the same choice again."""
    requests = (turn.request for message in messages for turn in transcript_of([message]).turns)
    return next(filter(None, requests), "")


def direct_call(name: str, arguments: object, names: Collection[str]) -> tuple[str, dict[str, Any]] | None:
    """The call that one of `CALL_TOOL` stands for. None for any other call, and for one that `fixed_answer` refuses."""
    try:
        return unwrap_call(arguments, names) if name == CALL_TOOL else None
    except ValueError:
        return None


def fixed_answer(edge: EdgeModelProvider, tools: Mapping[str, Any], name: str, arguments: Any) -> str:
    """The result of a search among `tools`, or what is wrong with a call of `CALL_TOOL`."""
    try:
        if name == FIND_TOOL:
            return find_tools(edge, list(tools.values()), arguments.get("query"))
        return f"Not run: call {unwrap_call(arguments, tools)[0]} directly."
    except Exception as error:
        return f"Not run: {error}"
