"""What a name such as `DB_PASS` or `apiKey` says about its value."""

import re
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache

from victor_edge.files.redaction.values import (
    is_code,
    is_password_like,
    is_placeholder,
    is_random,
    readability,
)


class Secrecy(IntEnum):
    """What a name says about its value."""

    NONE = 0
    POSSIBLE = 1
    """`key`, `auth`, `signature`: only a random value is a secret."""
    LIKELY = 2
    """A bare `token`, which parsers have too: a value that looks like a password is one."""
    CERTAIN = 3
    """`password`, `GITHUB_TOKEN`: any literal is a secret."""


_SECRET_WORDS = "key|token|secret|pass|pw|psk|auth|cred|sig|salt|login|sessid|appid|jwt|hmac|crypt"
CUES = _SECRET_WORDS.split("|")
"""Every telling name holds one of these."""
_CUE = re.compile(_SECRET_WORDS)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CERTAIN = re.compile(
    r"(?:pass_?(?:w(?:or)?d|wort|phrase|code)|pwd|secret|(?:_|db|pg|ssh|store|key|require|admin|root|smtp|user)pass"
    r"|(?:_|root|bind|admin|user)pw"
    r"|(?:api|access|secret|private|account|auth|licen[sc]e|master|signing|encryption|subscription|admin)_?key"
    r"|(?:api|access|auth|refresh|bearer|bot|session|private|secret|security|git(?:hub|lab)|slack|npm|hf)_?token"
    r"|masterauth|_psk|_authorization)$"
)
_LIKELY = re.compile(r"(?:token|credentials?|_creds?|passwords|secrets|api_?keys|(?<!basic)_auth|basic_?auth)$")
_POSSIBLE = re.compile(
    r"(?:keys?|tokens|auth|_sig|_sign|_signing|signature|_salt|_login|sessid|_appid|_authenticate|crypt)$|_jwt|_hmac"
)
_NEVER = re.compile(
    r"_(?:primary|foreign|sort|partition|cache|public|pub|idempotency|object|row|host|site)_?key$"
    r"|_(?:page|next|continuation|pad|eos|bos|unk|cancellation|first|second|last|single|render|must|should|to)"
    r"_(?:token|pass)$|^_(?:max|min|num|is|has|use|no|show)_"
)
_QUALIFIERS = re.compile(
    r"(?:_(?:base|value|val|hex|b|str|string|raw|plain|text|data|hash|prod|production|dev|staging|test|live|local"
    r"|old|new|v|confirm|confirmation|enc|encrypted))+$"
)
_ABOUT_A_SECRET = re.compile(
    r"_(?:id|ids|name|names|file|path|dir|url|uri|type|ref|arn|length|len|size|count|limit"
    r"|field|label|error|env|failed)$"
)

_LABELS = ("name", "Name", "key", "Key", "ParameterKey", "field", "label", "selector", "element")
_LABELLED = ("value", "Value", "ParameterValue", "text", "default")


@lru_cache(4096)
def secrecy_of(name: str) -> Secrecy:
    words = "".join(f"_{word.lower()}" for word in _WORD.findall(name))
    words = _QUALIFIERS.sub("", words)
    if _NEVER.search(words):
        return Secrecy.NONE
    is_variable = name.isupper() and words.count("_") > 1
    if name in ("PASS", "TOKEN"):
        return Secrecy.CERTAIN
    if words in ("_pass", "_pw") or name in ("PWD", "OLDPWD"):
        return Secrecy.LIKELY
    if _CERTAIN.search(words) or (is_variable and words.endswith("_token")):
        return Secrecy.CERTAIN
    if _LIKELY.search(words) or (is_variable and words.endswith(("_key", "_salt"))):
        return Secrecy.LIKELY
    if _POSSIBLE.search(words):
        return Secrecy.POSSIBLE
    # A secret's name may go on to say whose it is: API_KEY_OPENAI.
    start = words.rpartition("_")[0]
    is_qualified = (_CERTAIN.search(start) or start.endswith("_token")) and not _ABOUT_A_SECRET.search(words)
    return Secrecy.POSSIBLE if is_qualified else Secrecy.NONE


def holds_secret(key: object, value: object, record: Mapping[str, object] | None = None) -> bool:
    """Whether a JSON value is a secret by its key, or by its `record`, as in {"name": "DB_PASSWORD", "value": ...}."""
    if isinstance(value, list):
        return any(isinstance(item, str) and holds_secret(key, item) for item in value[:20])
    if not isinstance(value, (str, int)) or isinstance(value, bool):
        return False
    name = str(key)
    if record and name in _LABELLED:
        name = next((str(record[label]) for label in _LABELS if label in record), name)
    secrecy = Secrecy.CERTAIN if name.lower() in ("cookie", "set-cookie") else secrecy_of(name[-60:])
    return bool(secrecy) and is_secret(str(value), secrecy, is_literal=True)


def is_secret(value: str, secrecy: Secrecy, is_literal: bool) -> bool:
    """`is_literal` says that the value is neither code nor prose, so that even a plain word is a secret."""
    if secrecy is Secrecy.POSSIBLE:
        return is_random(value)
    if secrecy is Secrecy.LIKELY:
        return is_password_like(value)
    if is_placeholder(value):
        return False
    if " " in value:
        # A message about a password is none, and a header's value follows its scheme.
        scheme, _, rest = value.partition(" ")
        if scheme.lower() in ("bearer", "basic", "token"):
            return " " not in rest and not is_placeholder(rest) and not is_code(rest)
        return is_literal and not speaks_of_a_secret(value) and value.count(" ") < 7
    if is_literal:
        return not (speaks_of_a_secret(value) and re.fullmatch(r"[A-Z_]+|[a-z]+_[a-z_]+", value))
    is_unreadable = value.isascii() and len(value) >= 4 and not is_code(value) and readability(value) < 0.9
    return is_unreadable or is_password_like(value)


def speaks_of_a_secret(text: str) -> bool:
    return _CUE.search(text.lower()) is not None
