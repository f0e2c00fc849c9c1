"""What the tool filter would have saved in a run, had the agent been given a catalog."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from victor_edge.files import InputError
from victor_edge.logs.transcript import Transcript
from victor_edge.runtime.provider import EdgeModelProvider
from victor_edge.runtime.tools import Saving, ToolFilter, run_saving


def saving(transcript: Transcript, catalog: list[Any], edge: EdgeModelProvider) -> Saving:
    chosen = ToolFilter(edge)
    chosen.select(catalog, next((turn.request for turn in transcript.turns if turn.request), ""))
    if chosen.failure:
        raise InputError(f"the audit needs the model's TOOL_SELECTION: {chosen.failure}")
    return run_saving(catalog, chosen.hidden, _messages(transcript))


def _messages(transcript: Transcript) -> Iterator[dict[str, Any]]:
    """Blank messages of the true lengths. What the agent sent with no answer in between was one model call."""
    for by_agent, alike in groupby(transcript.traffic, lambda sent: sent.by_agent):
        parts = list(alike)
        yield {
            "role": "assistant" if by_agent else "user",
            "content": " " * sum(part.characters for part in parts),
            "tool_calls": [{"name": part.tool} for part in parts if part.tool],
        }
