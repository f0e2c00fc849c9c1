"""Taking keys, tokens, e-mail addresses and home directories out of text, in time linear in its length."""

import re
from typing import Any

SECRET = "[redacted]"
EMAIL = "[email]"

_MAX_DEPTH = 100
_TOKENS = "|".join(
    [
        r"(?:sk|gsk|xai|pplx|glpat|gh[pousr]|github_pat|hf|npm|pypi|r8|do[opr]_v1|shpat|whsec)[-_](?=[a-z_-]{0,40}[A-Z\d])[\w-]{20,}",
        r"[sr]k_(?:live|test)_\w{16,}",
        r"x(?:ox[a-z]|app)-[\w-]{10,}",
        r"A[KS]IA[A-Z\d]{16}",
        r"AIza[\w-]{30,}",
        r"ya29\.[\w-]{20,}",
        r"SG\.[\w-]{16,}+\.[\w-]{16,}",
        r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    ]
)
_SECRET_WORDS = ("key", "token", "secret", "passw", "passphrase", "credential", "authorization", "cookie")
_SECRET_NAME = (
    r"(?:(?:api|access|secret|private|account|auth|license|master|signing|encryption)[_-]?key"
    r"|token|secret|passw(?:or)?d|passphrase|credentials?)"
)
_IS_SECRET_NAME = re.compile(rf"(?:{_SECRET_NAME}|authorization|cookie)$", re.I)

# Each rule is tried only on a text that holds one of its cues, which `in` finds far faster than a pattern can.
_RULES = [
    (cues, re.compile(pattern, re.A), replacement)
    for cues, pattern, replacement in [
        (["private key"], r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY.*?(?:-----END [A-Z ]{10,40}-----|\Z)", SECRET),
        ([""], rf"(?:(?<![\w-])|(?<=\\[nt]))(?:{_TOKENS})", SECRET),
        (["@"], r"(://[^\s/:@]{0,100}+:)[^\s/]{1,200}@", rf"\1{SECRET}@"),
        (["bearer ", "basic "], r"\b([Bb]earer |Basic )(?=[A-Za-z]{0,60}[\d=_.+/-][\w=])[\w.~+/=-]{12,}", rf"\1{SECRET}"),
        (
            _SECRET_WORDS,
            rf"""(?i)({_SECRET_NAME}\\?["']?[ \t]{{0,3}}[:=][ \t]{{0,3}}\\?["']?)(?![$<{{\[=])[^\s"'\\,;&()]{{6,}}+(?!\()""",
            rf"\1{SECRET}",
        ),
        (["@"], r"(?<![\w.+%-])(?!git@)[\w.+%-]++@(?:[A-Za-z\d-]{1,63}+\.){1,8}[A-Za-z]{2,24}\b", EMAIL),
        (["/home/", "/users/"], r"(?<![\w.])/(?:home|Users)/[\w.-]+", "~"),
        (["\\users\\"], r"(?i)\b[a-z]:\\{1,4}Users\\{1,4}[\w.-]+", "~"),
    ]
]


def redact(text: str) -> str:
    lowered = text.lower()
    for cues, pattern, replacement in _RULES:
        if any(cue in lowered for cue in cues):
            text = pattern.sub(replacement, text)
    return text


def redact_json(value: Any) -> Any:
    """A copy with every string redacted, and with no text left under a key such as `password`."""
    return _redacted(value, _MAX_DEPTH)


def _redacted(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return redact(value)
    if not isinstance(value, dict | list | tuple):
        return value
    if not depth:
        return SECRET
    if not isinstance(value, dict):
        return [_redacted(item, depth - 1) for item in value]
    return {
        _redacted(key, 0): SECRET
        if item and isinstance(item, str) and _IS_SECRET_NAME.search(str(key))
        else _redacted(item, depth - 1)
        for key, item in value.items()
    }
