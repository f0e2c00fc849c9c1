"""Taking keys, tokens, e-mail addresses and home directories out of text, in time linear in its length."""

import re
import string
from functools import partial
from typing import Any

SECRET = "[redacted]"
EMAIL = "[email]"

_MAX_DEPTH = 100
_ISSUED = re.compile(
    r"(?:(?<![^\W_])|(?<=\\[nt]))(?:"
    r"(?:sk|xai|pplx|glpat|pypi)-(?=[\w-]{0,40}\d|[\w-]{0,20}[A-Za-z]{16})[\w-]{16,}"
    r"|(?:gsk|gh[pousr]|hf|npm|r8|do[opr]_v1|shpat|whsec|[sr]k_(?:live|test))_[A-Za-z\d]{16,}"
    r"|github_pat_\w{20,}|x(?:ox[a-z]|app)-[\w-]{10,}|A[KS]IA[A-Z\d]{16}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}"
    r"|SG\.[\w-]{16,40}+\.[\w-]{16,}|eyJ[\w-]{8,}+(?:\.[\w-]++){0,4}"
    r")",
    re.A,
)
_WORD_CHARACTERS = string.ascii_letters + string.digits + "_-+/."
_AS_WORDS = bytes(ord("w") if chr(byte) in _WORD_CHARACTERS else ord(" ") for byte in range(256))
_LONG_WORD = re.compile(b"w" * 19 + b"w*")
_BASE64 = re.compile(r"(?<![A-Za-z\d+/])[A-Za-z\d+/]{32,}", re.A)
_CAPITALS = string.ascii_uppercase.encode()

_SECRET_NAME = (
    r"(?:(?:api|access|secret|private|account|auth|license|master|signing|encryption)[_ -]?key"
    r"|token|secret|passw(?:or)?d|passphrase|credentials?)"
)
_SECRET_WORDS = ["key", "token", "secret", "passw", "passphrase", "credential"]
_IS_SECRET_NAME = re.compile(rf"(?:{_SECRET_NAME}|authorization|cookie)$", re.I)
_IS = r"""\\?["']?[ \t]{0,3}[:=][ \t]{0,3}"""
_VALUE = r"""(?![$<{\[=-])(?:(?<=["'])[^\n"'\\]{4,200}+(?=\\?["'])|[^\s"'\\,;&()]{4,}+(?!\())"""
_NO_VALUE = r"(?!(?:none|null|true|false|string|undefined)\b)"

# A rule is tried only on a text that holds one of its cues, which `in` finds far faster than a pattern can.
_RULES = [
    (cues, re.compile(pattern, re.A), replacement)
    for cues, pattern, replacement in [
        (["private key"], r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{10,40}-----|\Z)", SECRET),
        (["://"], r"(://[^\s/:@]{0,100}+:)[^\s/]{1,200}@", rf"\1{SECRET}@"),
        (
            ["authorization", "cookie:"],
            r"""(?i)((?:authorization|cookie)\\?["']?: ?\\?["']?)[^\n"'\\]{8,}""",
            rf"\1{SECRET}",
        ),
        (["bearer "], r"([Bb]earer )(?=[A-Za-z_.-]{0,60}\d)[\w.~+/=-]{12,}", rf"\1{SECRET}"),
        (
            _SECRET_WORDS,
            rf"""(?i)((?:{_SECRET_NAME}{_IS}|--{_SECRET_NAME} )\\?["']?+){_NO_VALUE}{_VALUE}""",
            rf"\1{SECRET}",
        ),
        (["@"], r"(?<![\w.+%-])(?!git@)[\w.+%-]++@(?:[A-Za-z\d-]{1,63}+\.){1,8}[A-Za-z]{2,24}\b", EMAIL),
        (
            ["\\users\\", ":/users/"],
            r"(?i)\b[a-z]:[\\/]{1,4}Users[\\/]{1,4}(?:[\w.-]+ [\w.-]+(?=\\)|[^\s\\/\"']+)",
            "~",
        ),
        (["/home/", "/users/"], r"""/(?:home|Users)/(?<![\w.]{2}/home/)(?<![\w.]{2}/Users/)[^\s\\/"'`:;,)<>]+""", "~"),
        # Claude Code names a project's folder after its path.
        (["/-home-", "/-users-"], r"/-(?:home|Users)-\w+", "/~"),
    ]
]


class Redactor:
    """Redacts the texts of one conversation or context. Each different value keeps a number of its own."""

    def __init__(self) -> None:
        self._numbers: dict[str, dict[str, int]] = {}

    def text(self, text: str) -> str:
        lowered = text.lower()
        for cues, pattern, replacement in _RULES:
            if any(cue in lowered for cue in cues):
                text = pattern.sub(partial(self._replace, replacement), text)
        return _without_tokens(text)

    def json(self, value: Any) -> Any:
        """A copy with every string redacted, and with no text left under a key such as `password`."""
        return self._json(value, _MAX_DEPTH)

    def secret(self, value: object) -> str:
        """The placeholder for a value that is known to be secret."""
        return self._placeholder(SECRET, str(value))

    def _replace(self, replacement: str, match: re.Match[str]) -> str:
        replaced = match.expand(replacement)
        for label in (SECRET, EMAIL):
            if label in replacement:
                return replaced.replace(label, self._placeholder(label, match[0]))
        return replaced

    def _placeholder(self, label: str, value: str) -> str:
        numbers = self._numbers.setdefault(label, {})
        number = numbers.setdefault(value, len(numbers) + 1)
        return label if number == 1 else f"{label[:-1]} {number}]"

    def _json(self, value: Any, depth: int) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if not isinstance(value, dict | list | tuple):
            return value
        if not depth:
            return SECRET
        if not isinstance(value, dict):
            return [self._json(item, depth - 1) for item in value]
        return {
            self._json(key, 0): self.secret(item) if holds_secret(key, item) else self._json(item, depth - 1)
            for key, item in value.items()
        }


def redact(text: str) -> str:
    return Redactor().text(text)


def redact_json(value: Any) -> Any:
    return Redactor().json(value)


def holds_secret(key: object, value: object) -> bool:
    return isinstance(value, str) and bool(value and _IS_SECRET_NAME.search(str(key)[-20:]))


def _without_tokens(text: str) -> str:
    """Only a long word can be a token. With one byte for each character, those are found by a literal search."""
    parts, done = [], 0
    for word in _LONG_WORD.finditer(text.encode("ascii", "replace").translate(_AS_WORDS)):
        start, end = max(word.start() - 1, done), word.end()
        parts += [text[done:start], _BASE64.sub(_unless_readable, _ISSUED.sub(SECRET, text[start:end]))]
        done = end
    return "".join([*parts, text[done:]])


def _unless_readable(word: re.Match[str]) -> str:
    """Random Base64 is two fifths capitals. Paths and names have fewer, and constants more."""
    lower = len(word[0].encode().translate(None, _CAPITALS)) / len(word[0])
    return SECRET if 0.3 < lower < 0.78 and re.search(r"\d", word[0]) else word[0]
