"""What is kept of a log's texts: their start and end, redacted. A huge result costs no more than a long one."""

from dataclasses import dataclass, field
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
    _redacted: dict[str, str] = field(default_factory=dict, repr=False)

    def text(self, text: str, each_end: int) -> str:
        clean = self._redact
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
        if isinstance(value, str):
            return self.text(value, each_end)
        if value is None or isinstance(value, int | float):
            return value
        if not isinstance(value, dict | list | tuple):
            return self.text(str(value), each_end)
        if not depth:
            return "…"
        if not isinstance(value, dict):
            items = list(value[:_MOST_ITEMS])
            items = self.redactor.arguments(items) if self.redactor else items
            return [self.json(item, each_end, depth - 1) for item in items]
        kept = {}
        for key, item in islice(value.items(), _MOST_ITEMS):
            if self.redactor and holds_secret(key, item, value):
                kept[self.name(key)] = self.redactor.secret(item)
            else:
                kept[self.name(key)] = self.json(item, each_end, depth - 1)
        return kept

    def _redact(self, text: str) -> str:
        """Paths, commands and results come back often, so each is redacted once."""
        if not self.redactor:
            return text
        if text not in self._redacted:
            self._redacted[text] = self.redactor.text(text)
        return self._redacted[text]
