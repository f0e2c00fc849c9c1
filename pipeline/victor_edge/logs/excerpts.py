"""What is kept of a log's texts: their start and end, redacted. A huge result costs no more than a long one."""

import json
from dataclasses import dataclass
from itertools import islice
from typing import Any

from victor_edge.files.redaction import SECRET, holds_secret, redact

# Read beyond a cut and then dropped, so that the cut leaves no half of a secret.
_MARGIN = 100
_MOST_ITEMS = 20
_MOST_DEPTH = 4


def text_of(content: Any) -> str:
    """A message's content as text: a string, the text among a list of parts, or else its JSON."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all(isinstance(p, dict) and ("type" in p or "text" in p) for p in content):
        return "\n".join(part["text"] for part in content if isinstance(part.get("text"), str))
    return json.dumps(content, ensure_ascii=False)


def between(text: str, start: str, end: str) -> str:
    """What a host has wrapped in its own words, or all of the text where it has not."""
    return text.partition(start)[2].partition(end)[0] if start in text else text


@dataclass(frozen=True)
class Excerpts:
    redacting: bool = True

    def text(self, text: str, each_end: int) -> str:
        clean = redact if self.redacting else str
        if len(text) > 2 * (reach := each_end + _MARGIN):
            text = f"{clean(text[:reach])[:-_MARGIN]} … {clean(text[-reach:])[_MARGIN:]}"
        else:
            text = clean(text)
        # JSON can spell half a surrogate pair, which no file can hold.
        return text if text.isascii() else text.encode(errors="replace").decode()

    def name(self, name: object) -> str:
        return "" if name is None else self.text(str(name), 100)

    def json(self, value: Any, each_end: int, depth: int = _MOST_DEPTH) -> Any:
        if isinstance(value, str):
            return self.text(value, each_end)
        if not isinstance(value, dict | list):
            return value
        if not depth:
            return "…"
        if isinstance(value, list):
            return [self.json(item, each_end, depth - 1) for item in value[:_MOST_ITEMS]]
        return {
            key if key.isidentifier() and len(key) < 19 else self.name(key): SECRET
            if self.redacting and holds_secret(key, item)
            else self.json(item, each_end, depth - 1)
            for key, item in islice(value.items(), _MOST_ITEMS)
        }
