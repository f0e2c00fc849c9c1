"""What is kept of a log's texts: their start and end, redacted. A huge result costs no more than a long one."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

from victor_edge.files.redaction import SECRET, holds_secret, redact

# Read beyond a cut and then dropped, so that the cut leaves no half of a secret.
_MARGIN = 100
_MOST_ITEMS = 20
_MOST_DEPTH = 4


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
            key if isinstance(key, str) and key.isidentifier() and len(key) < 19 else self.name(key): SECRET
            if self.redacting and holds_secret(key, item)
            else self.json(item, each_end, depth - 1)
            for key, item in islice(value.items(), _MOST_ITEMS)
        }
