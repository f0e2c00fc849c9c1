"""Text as the model reads it: short, lower case, without markup, paths and ids."""

import re
from typing import NamedTuple

# The linear tier reads this many characters for each token that the network may read.
_CHARS_PER_TOKEN = 8

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]|[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufe0f]")
_FENCE = re.compile(r"\A```(?:json)?|```\Z")
_URL = re.compile(r"https?://[^\s)\"'>]+")
_FOLDERS = re.compile(r"(?<![\w.~/\\@-])(?:[a-z]:)?(?:[\w.~@-]*+[/\\]++){2,}")
_ID = re.compile(r"\b(?=[a-f-]{0,12}\d)[0-9a-f][0-9a-f-]{6,}\b")
_MARKUP = re.compile(r"[*`─━│═]|###*|\|(?!\|)")
_REPEATS = re.compile(r"([^\w\s]|_)\1{2,}")


class Passage(NamedTuple):
    """One named part of a moment. The network reads its first `head` and last `tail` tokens."""

    name: str
    text: str
    head: int
    tail: int


def ends(text: str, head: int, tail: int) -> str:
    """The first `head` and last `tail` characters."""
    return text if len(text) <= head + tail else f"{text[:head]} … {text[len(text) - tail :]}"


def unfenced(text: str) -> str:
    """JSON without the code fence that a chat model may put around it."""
    return _FENCE.sub("", text.strip()).strip()


def squeeze(text: str) -> str:
    text = _URL.sub("url", _ESCAPES.sub("", text).lower().replace("’", "'"))
    if "/" in text or "\\" in text:
        text = _FOLDERS.sub("/", text)
    text = _REPEATS.sub(r"\1", _MARKUP.sub("", _ID.sub("0", text)))
    lines = (" ".join(line.split()) for line in text.split("\n"))
    return "\n".join(filter(None, lines))


def passage(name: str, text: str | None, head: int, tail: int) -> Passage:
    """Cuts before it squeezes, so that a huge text costs no more than a long one."""
    kept = ends((text or "").strip(), head * _CHARS_PER_TOKEN, tail * _CHARS_PER_TOKEN)
    return Passage(name, squeeze(kept), head, tail)
