"""Asking a chat model which tools a request needs: the one answer that has no fixed labels."""

import math

from victor_edge.decisions.base import Decision
from victor_edge.decisions.tool_selection import ToolChoice, ToolRequest
from victor_edge.files.redaction import redact
from victor_edge.llm.clients import Reply
from victor_edge.llm.prompt import CONFIDENCE, PREAMBLE, object_schema, read_object, show, stated_confidence

_MOST_SHOWN = 64
_MOST_CHOSEN = 8
_DESCRIPTION_CHARS = 100
_CATALOG_CHARS = 8000


class ToolForm:
    def __init__(self, decision: Decision, request: ToolRequest, confidence: bool) -> None:
        self._by_words: list[str] = (decision.rule(request) or {})["tools"]
        names = set(self._by_words[:_MOST_SHOWN])
        shown = {tool.name: tool.description for tool in request.available_tools if tool.name in names}
        tools = {"tools": {"type": "array", "items": {"type": "string", "enum": list(shown)}}}
        self.schema = object_schema(tools | ({"confidence": {"type": "number"}} if confidence else {}))
        guide = f"tools: {ToolChoice.__doc__} At most {_MOST_CHOSEN} names from available_tools, the most needed first."
        self.system = "\n\n".join([PREAMBLE, guide, *([f"confidence: {CONFIDENCE}"] if confidence else [])])
        listed = [f"{name}: {redact(description)[:_DESCRIPTION_CHARS]}" for name, description in shown.items()]
        catalog = show({"available_tools": listed}, _CATALOG_CHARS)
        self.user = f"{catalog}\n{show(request.model_dump(exclude={'available_tools'}, exclude_none=True), 3000)}"
        self.answer_chars = sum(sorted(len(name) + 4 for name in shown)[-_MOST_CHOSEN:])

    def read(self, reply: Reply) -> ToolChoice:
        """The chosen tools, then the others by shared words, so that the caps and pins apply as to any ranking."""
        answer = read_object(reply, self.schema)
        confidence = _chance_of_list(reply) if reply.tokens else stated_confidence(answer)
        # The model cannot vouch for tools that it did not see.
        saw_all = len(self._by_words) <= _MOST_SHOWN
        ranking = list(dict.fromkeys([*answer["tools"], *self._by_words]))
        return ToolChoice(tools=ranking, confidence=confidence if saw_all else 0.0)


def _chance_of_list(reply: Reply) -> float:
    """The probability of this very list. Another order would be as right, so this errs on the low side."""
    opening = next((n for n, token in enumerate(reply.tokens) if "[" in token.text), None)
    if opening is None:
        return 0.0
    return min(1.0, math.exp(sum(token.rivals[token.text] for token in reply.tokens[opening:])))
