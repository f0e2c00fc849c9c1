"""A context as a chat model is shown it: JSON, without secrets, and short enough."""

import json
import re
from typing import Any

from victor_edge.decisions.base import Context
from victor_edge.decisions.text import ends
from victor_edge.files.redaction import redact_json

CONTEXT_CHARS = 6000

_RECENT_STEPS = 6
"""Steps before these are cut shorter, and dropped if the record is still too long."""
_SHORTEST_END = 20
_TOKEN = re.compile(r"[A-Z]?[a-z]{1,5}|\S")


def estimate_tokens(text: str) -> int:
    """On the high side: a small vocabulary spends a token on each digit, and one on each byte of a rare letter."""
    return len(_TOKEN.findall(text)) + len(text.encode(errors="replace")) - len(text)


def show(context: Context | dict[str, Any], most_chars: int = CONTEXT_CHARS) -> str:
    """Secrets go before texts are cut, since half a secret would not be recognised."""
    record = redact_json(context if isinstance(context, dict) else context.model_dump(exclude_none=True))
    each_end = most_chars // 2
    text = _dump(record, each_end)
    while len(text) > most_chars and each_end > _SHORTEST_END:
        each_end = each_end * 3 // 4
        text = _dump(record, each_end)
    while len(text) > most_chars and len(_steps(record)) > 1:
        record = record | {"steps": record["steps"][1:]}
        text = _dump(record, each_end)
    return ends(text, most_chars // 2, most_chars // 2)


def show_within(context: Context | dict[str, Any], tokens: int | None, most_chars: int = CONTEXT_CHARS) -> str:
    """As `show`, and within so many tokens if a number is given."""
    text = show(context, most_chars)
    while tokens is not None and estimate_tokens(text) > tokens and most_chars > _SHORTEST_END:
        most_chars = min(most_chars, len(text)) * 3 // 4
        text = show(context, most_chars)
    return text


def _steps(record: dict[str, Any]) -> list[Any]:
    return record["steps"] if isinstance(record.get("steps"), list) else []


def _dump(record: dict[str, Any], each_end: int) -> str:
    shown = _cut(record, each_end)
    for place, step in enumerate(_steps(record)[:-_RECENT_STEPS]):
        shown["steps"][place] = _cut(step, max(each_end // 4, _SHORTEST_END))
    # A lone surrogate, which logs do hold, cannot be sent.
    return json.dumps(shown, ensure_ascii=False, default=str).encode(errors="replace").decode()


def _cut(value: Any, each_end: int) -> Any:
    if isinstance(value, dict):
        return {key: _cut(item, each_end) for key, item in value.items()}
    if isinstance(value, list):
        return [_cut(item, each_end) for item in value]
    return ends(value, each_end, each_end) if isinstance(value, str) else value
