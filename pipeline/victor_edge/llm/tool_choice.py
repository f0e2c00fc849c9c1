"""Asking a chat model which tools a request needs: the one answer that has no fixed labels."""

import math

from victor_edge.decisions.base import Decision
from victor_edge.decisions.tool_selection import ToolChoice, ToolRequest
from victor_edge.files.redaction import redact
from victor_edge.llm.clients import Reply
from victor_edge.llm.excerpt import estimate_tokens, show, show_within
from victor_edge.llm.prompt import CONFIDENCE, PREAMBLE, object_schema, read_object, stated_confidence

_MOST_SHOWN = 64
_MOST_CHOSEN = 8
_DESCRIPTION_CHARS = 100
_CATALOG_CHARS = 8000
_REQUEST_CHARS = 3000
_SPARE_TOKENS = 300
"""For the chat template, the last tool shown and the answer."""


class ToolPrompt:
    def __init__(self, decision: Decision, request: ToolRequest, confidence: bool, window: int | None = None) -> None:
        """`window` is the number of tokens that the model holds. Fewer tools are shown where it is small."""
        self._by_words: list[str] = (decision.rule(request) or {})["tools"]
        guide = f"tools: {ToolChoice.__doc__} At most {_MOST_CHOSEN} names from available_tools, the most needed first."
        self.system = "\n\n".join([PREAMBLE, guide, *([f"confidence: {CONFIDENCE}"] if confidence else [])])
        asked = request.model_dump(exclude={"available_tools"}, exclude_none=True)
        message = show_within(asked, window and window // 4, _REQUEST_CHARS)
        room = window - estimate_tokens(self.system + message) - _SPARE_TOKENS if window else math.inf
        shown = _shown(request, self._by_words[:_MOST_SHOWN], room)
        self._saw_all = len(shown) == len(self._by_words)
        self.user = f"{show({'available_tools': list(shown.values())}, _CATALOG_CHARS)}\n{message}"
        tools = {"tools": {"type": "array", "items": {"type": "string", "enum": list(shown)}}}
        self.schema = object_schema(tools | ({"confidence": {"type": "number"}} if confidence else {}))
        self.answer_chars = sum(sorted(len(name) + 4 for name in shown)[-_MOST_CHOSEN:])

    def read(self, reply: Reply) -> ToolChoice:
        """The chosen tools, then the others by shared words, so that the caps and pins apply as to any ranking."""
        answer = read_object(reply, self.schema)
        confidence = _probability_of_list(reply) if reply.tokens else stated_confidence(answer)
        ranking = list(dict.fromkeys([*answer["tools"], *self._by_words]))
        # The model cannot vouch for tools that it did not see.
        return ToolChoice(tools=ranking, confidence=confidence if self._saw_all else 0.0)


def _shown(request: ToolRequest, ranking: list[str], room: float) -> dict[str, str]:
    """A line for each of the first tools of the ranking that fit in `room` tokens, in the catalog's order."""
    descriptions = {tool.name: tool.description for tool in request.available_tools}
    lines = {}
    for name in ranking:
        lines[name] = f"{name}: {redact(descriptions[name])[:_DESCRIPTION_CHARS]}"
        room -= estimate_tokens(f'"{lines[name]}",')
        if room < 0:
            break
    return {name: lines[name] for name in descriptions if name in lines}


def _probability_of_list(reply: Reply) -> float:
    """The probability of this very list. Another order would be as right, so this errs on the low side."""
    opening = next((n for n, token in enumerate(reply.tokens) if "[" in token.text), None)
    if opening is None:
        return 0.0
    return min(1.0, math.exp(sum(token.rivals[token.text] for token in reply.tokens[opening:])))
