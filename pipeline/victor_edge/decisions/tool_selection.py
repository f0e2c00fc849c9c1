"""The decision about which tools a request needs."""

import math
import re
from collections import Counter

from victor_edge.decisions.base import Answer, Context, Decision, Moment, Output
from victor_edge.decisions.catalog import Catalog
from victor_edge.decisions.text import ends

_WORD = re.compile(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])")


class ToolRequest(Context):
    user_message: str
    available_tools: Catalog = []
    previous_reply: str | None = None
    stage: str | None = None
    recent_tools: list[str] = []


class ToolChoice(Answer):
    """The tools that the request needs."""

    tools: list[str]


def _words(text: str) -> set[str]:
    return {word.lower().removesuffix("s") for word in _WORD.findall(ends(text, 1000, 1000))}


def _rank_by_words(request: ToolRequest) -> Output:
    asked = _words(request.user_message)
    shared = {tool.name: asked & _words(f"{tool.name} {tool.description}") for tool in request.available_tools}
    spread = Counter(word for words in shared.values() for word in words)
    score = {name: sum(math.log(1 + len(shared) / spread[word]) for word in words) for name, words in shared.items()}
    return {"tools": sorted(score, key=lambda name: -score[name])}


DECISIONS = [
    Decision(
        "TOOL_SELECTION",
        Moment("tool_request", ToolRequest),
        ToolChoice,
        default={"tools": []},
        rule=_rank_by_words,
        learned=False,
    )
]
