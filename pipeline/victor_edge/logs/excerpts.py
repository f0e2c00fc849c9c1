"""What is kept of a log's texts: their start and end, redacted. A huge result costs no more than a long one."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

from victor_edge.files.redaction import Redactor, holds_secret

# Read beyond a cut and then dropped, so that the cut leaves no half of a secret.
_MARGIN = 100
_MOST_ITEMS = 20
_MOST_DEPTH = 4


@dataclass(frozen=True)
class Excerpts:
    redactor: Redactor | None
    """One for each conversation, since it numbers the values that it hides. None keeps them."""

    def text(self, text: str, each_end: int) -> str:
        clean = self.redactor.text if self.redactor else str
        reach = each_end + _MARGIN
        if len(text) > 2 * reach:
            text = f"{clean(text[:reach])[:-_MARGIN]} … {clean(text[-reach:])[_MARGIN:]}"
        else:
            text = clean(text)
        # JSON can spell half a surrogate pair, which no file can hold.
        return text if text.isascii() else text.encode(errors="replace").decode()

    def name(self, name: object) -> str:
        if isinstance(name, str) and len(name) < 19 and name.isascii() and name.isidentifier():
            return name  # Too short to be a token.
        return "" if name is None else self.text(str(name), 100)

    def json(self, value: Any, each_end: int, depth: int = _MOST_DEPTH) -> Any:
        if value is None or isinstance(value, int | float):
            return value
        if not isinstance(value, dict | list | tuple):
            return self.text(str(value), each_end)
        if not depth:
            return "…"
        if not isinstance(value, dict):
            return [self.json(item, each_end, depth - 1) for item in value[:_MOST_ITEMS]]
        kept = {}
        for key, item in islice(value.items(), _MOST_ITEMS):
            if self.redactor and holds_secret(key, item):
                kept[self.name(key)] = self.redactor.secret(item)
            else:
                kept[self.name(key)] = self.json(item, each_end, depth - 1)
        return kept
