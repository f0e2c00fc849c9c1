"""Taking secrets, e-mail addresses and home directories out of text, in time linear in its length.

A secret is found by the name that it is given to, by the syntax that carries it, or by its own shape.
"""

import re
from collections.abc import Iterator
from typing import Any

from ahocorasick_rs import AhoCorasick, Implementation

from victor_edge.files.redaction import names, syntaxes
from victor_edge.files.redaction.assignments import named_secrets
from victor_edge.files.redaction.names import holds_secret
from victor_edge.files.redaction.tokens import SHORTEST_TOKEN, tokens
from victor_edge.files.redaction.values import Span

__all__ = ["EMAIL", "SECRET", "Redactor", "holds_secret", "redact", "redact_json"]

SECRET = "[redacted]"
EMAIL = "[email]"

_MAX_DEPTH = 100
# One pass finds every word that is worth a closer look, which spares most texts every pattern.
_CUES = [*names.CUES, *syntaxes.CUES]
_CUE_FINDER = AhoCorasick(_CUES, implementation=Implementation.DFA)
_FILE_TYPES = "png|jpe?g|gif|svg|webp|avif|ico|pdf|[cm]?[jt]sx?|json|css|html|ya?ml|txt|patch|service|socket|timer"
_DOMAIN = re.compile(rf"@(?:[A-Za-z\d-]{{1,63}}+\.){{1,8}}(?!(?:{_FILE_TYPES})\b)[A-Za-z]{{2,24}}\b(?!\.[A-Za-z])")
_MAILBOX_REVERSED = re.compile(r"(?:(?![nt]\\)[\w.+%-]){1,200}")
_WINDOWS_HOME = re.compile(r"(?i)\b[a-z]:[\\/]{1,4}(Users)[\\/]{1,4}([\w.-]+ [\w.-]+(?=\\)|[^\s\\/\"']+)")
_UNIX_HOME = re.compile(r"""/(home|Users)/(?<![\w.]{2}/home/)(?<![\w.]{2}/Users/)([^\s\\/"'`:;,)<>]+)""")
# Claude Code names a project's folder after its path.
_PROJECT_HOME = re.compile(r"(?<=/)-(home|Users)-(\w+)")


class Redactor:
    """Redacts the texts of one conversation or context.

    Each different value keeps a number of its own, so that texts that differed still differ, and no others.
    """

    def __init__(self) -> None:
        self._numbers: dict[str, dict[str, int]] = {}

    def text(self, text: str) -> str:
        spans = _secrets(text)
        if spans:
            text = self._replaced(text, spans, SECRET)
        if "@" in text:
            text = self._replaced(text, list(_emails(text)), EMAIL)
        if (":\\" in text or ":/" in text) and ("sers" in text or "SERS" in text):
            text = _WINDOWS_HOME.sub(self._home, text)
        if "/home/" in text or "/Users/" in text:
            text = _UNIX_HOME.sub(self._home, text)
        if "/-home-" in text or "/-Users-" in text:
            text = _PROJECT_HOME.sub(self._home, text)
        return text

    def json(self, value: Any) -> Any:
        """A copy with every string redacted, and with no value left under a key such as `password`."""
        return self._json(value, _MAX_DEPTH)

    def secret(self, value: object) -> str:
        """The placeholder for a value that is known to be secret."""
        return self._placeholder(SECRET, str(value))

    def arguments(self, items: list[Any]) -> list[Any]:
        """A command's arguments without the secrets that only their neighbours give away."""
        if not all(isinstance(item, str) for item in items) or not any(item.startswith("-") for item in items):
            return items
        spans = _secrets(" ".join(items))[::-1]
        redacted, offset = [], 0
        for item in items:
            inside = []
            while spans and spans[-1][0] < offset + len(item):
                start, end = spans.pop()
                if start >= offset:
                    inside.append((start - offset, end - offset))
            redacted.append(self._replaced(item, inside, SECRET))
            offset += len(item) + 1
        return redacted

    def _json(self, value: Any, depth: int) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if not isinstance(value, dict | list | tuple):
            return value
        if not depth:
            return SECRET
        if not isinstance(value, dict):
            return [self._json(item, depth - 1) for item in self.arguments(list(value))]
        return {
            self._json(key, 0): self.secret(item) if holds_secret(key, item, value) else self._json(item, depth - 1)
            for key, item in value.items()
        }

    def _replaced(self, text: str, spans: list[Span], label: str) -> str:
        merged: list[list[int]] = []
        for start, end in spans:
            if merged and start <= merged[-1][1]:
                merged[-1][1] = max(merged[-1][1], end)
            else:
                merged.append([start, end])
        parts, done = [], 0
        for start, end in merged:
            parts += [text[done:start], self._placeholder(label, text[start:end])]
            done = end
        return "".join([*parts, text[done:]])

    def _placeholder(self, label: str, value: str) -> str:
        number = self._number(label, value)
        return label if number == 1 else f"{label[:-1]} {number}]"

    def _home(self, match: re.Match[str]) -> str:
        """Users are counted for each kind of system, since one person may have another name on each."""
        system = "Windows" if match.re is _WINDOWS_HOME else match[1]
        number = self._number(system, match[2])
        return "~" if number == 1 else f"~user{number}"

    def _number(self, kind: str, value: str) -> int:
        numbers = self._numbers.setdefault(kind, {})
        return numbers.setdefault(value, len(numbers) + 1)


def redact(text: str) -> str:
    return Redactor().text(text)


def redact_json(value: Any) -> Any:
    return Redactor().json(value)


def _secrets(text: str) -> list[Span]:
    """Where the secrets are, in order. They may overlap."""
    # `lower` alone would not keep each character at its place.
    plain = text if text.isascii() else text.encode("ascii", "replace").decode()
    lowered = plain.lower()
    spans = list(tokens(plain)) if len(plain) >= SHORTEST_TOKEN else []
    name_places, syntax_cues = [], set()
    for cue, place, _ in _CUE_FINDER.find_matches_as_indexes(lowered, overlapping=True):
        if cue < len(names.CUES):
            name_places.append(place)
        else:
            syntax_cues.add(_CUES[cue])
    if name_places:
        spans += named_secrets(text, lowered, name_places)
    if syntax_cues:
        spans += syntaxes.passed_secrets(text, syntax_cues)
    spans.sort()
    return spans


def _emails(text: str) -> Iterator[Span]:
    """Searching for the domain, and reading backwards from there, is far quicker than trying every word."""
    for domain in _DOMAIN.finditer(text):
        at = domain.start()
        mailbox = _MAILBOX_REVERSED.match(text[max(0, at - 200) : at][::-1])
        if mailbox and text[at - mailbox.end() : at] not in ("git", "+", "-"):
            yield at - mailbox.end(), domain.end()
