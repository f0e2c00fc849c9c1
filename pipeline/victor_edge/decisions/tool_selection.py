"""The decision about which tools a request needs."""

import math
import re
from collections.abc import Iterable

from pydantic import Field

from victor_edge.decisions.base import Answer, Context, Decision, Moment, Output
from victor_edge.decisions.catalog import Catalog
from victor_edge.decisions.text import ends

_WORD = re.compile(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|s|e)$")
_FILLERS = """a about also an and any are as at be been by can could d did do does find for from get give had has have
he help her his how i if in is it know like ll m me my need no not of ok okay on or our please provide re s she should
show so some sure t tell thanks that the their there these they this those to us ve want was we what when where which
who why will with would yes you your"""
FILLERS = frozenset(_FILLERS.split())

_NAME = re.compile(r"\w(?:[\w.-]*\w)?", re.ASCII)
_IDENTIFIER = re.compile(r"[_.\d-]|[a-z][A-Z]")
# A name that is an ordinary word counts only where it is marked as a name.
_MARKED_NAME = re.compile(r"[`'\"@](\w+)\b|\b(\w+)(?:\(| tool\b)|\b(?:use|using|call|tool) (?=(\w+))", re.ASCII)
_SEARCHED_FOR_NAMES = 20_000
"""Characters at each end of a text."""


class ToolRequest(Context):
    user_message: str
    available_tools: Catalog = Field(default_factory=list)
    previous_reply: str | None = None
    stage: str | None = None
    recent_tools: list[str] = Field(default_factory=list)
    top_k: int | None = Field(default=None, ge=1, exclude_if=lambda given: given is None)
    """Makes the request a search: just so many of the best matches, whatever is pinned, recent or usually needed."""

    @property
    def text(self) -> str:
        """The message. One that says little, such as "yes, do it", follows the end of the reply that it answers."""
        message = ends(self.user_message.strip(), 700, 300)
        recalled = self.previous_reply and len(stems(message)) <= 3
        return f"{(self.previous_reply or '').rstrip()[-200:]}\n{message}" if recalled else message


class ToolChoice(Answer):
    """The tools that the request needs."""

    tools: list[str]
    extra: list[str] = Field(default_factory=list)
    """More tools, for a request of several steps or as past runs needed them. Empty when `max_tools` is set."""


def named_in(text: str, names: Iterable[str]) -> list[str]:
    """The tools that a text names, with or without an MCP server's prefix."""
    text = ends(text, _SEARCHED_FOR_NAMES, _SEARCHED_FOR_NAMES)
    words = _NAME.findall(text)
    spelt = {word.lower() for word in words if len(words) == 1 or _IDENTIFIER.search(word)}
    spelt.update("".join(groups) for groups in _MARKED_NAME.findall(text.lower()))
    if not spelt:
        return []
    return [name for name in names if name.lower() in spelt or name.lower().rpartition("__")[2] in spelt]


def spaced(name: str) -> str:
    """`getUserID` and `get_user_id` as `get user id`."""
    return " ".join(_WORD.findall(name)).lower()


def stems(text: str) -> list[str]:
    """The words that carry meaning, cut so that most forms of one word are equal."""
    return [_ENDING.sub("", word)[:6] for word in spaced(text).split() if word not in FILLERS]


def _rank_by_words(request: ToolRequest) -> Output:
    """Runs after the deadline has passed, so it searches for substrings rather than split each description."""
    texts = {tool.name: f"{tool.name[:100]} {tool.description[:200]}".lower() for tool in request.available_tools}
    score = dict.fromkeys(texts, 0.0)
    for stem in list(dict.fromkeys(stems(request.text)))[:24]:
        found = [name for name, text in texts.items() if stem in text]
        for name in found:
            score[name] += math.log(1 + len(texts) / len(found))
    score.update(dict.fromkeys(named_in(request.user_message, texts), math.inf))
    return {"tools": sorted(score, key=score.__getitem__, reverse=True)}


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
