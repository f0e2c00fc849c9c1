"""HTML in which everything is escaped unless it was built here."""

import re
from collections.abc import Iterable
from html import escape

# Terminal escapes, control characters, and marks that would reverse the text around them.
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Html(str):
    """Markup, as opposed to text."""


Content = str | Iterable["Content"] | None


def tag(name: str, *content: Content, **attributes: object) -> Html:
    """`tag("p.note", ...)` has the class `note`."""
    name, *classes = name.split(".")
    given = ({"class": " ".join(classes)} if classes else {}) | attributes
    listed = "".join(f' {key}="{_escaped(str(value))}"' for key, value in given.items())
    return Html(f"<{name}{listed}>{_joined(content)}</{name}>")


def _joined(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Html) else _escaped(content)
    return "".join(map(_joined, content or ()))


def _escaped(text: str) -> str:
    return escape(_UNPRINTABLE.sub("", text))
