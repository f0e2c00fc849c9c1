"""The pages that the pipeline writes."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

_PAGES = Environment(
    loader=PackageLoader("victor_edge.stages"),
    autoescape=select_autoescape(),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def _printable(text: str) -> str:
    """A name from the user's data must not drive the terminal or break a table."""
    return "".join(character if character.isprintable() and character != "|" else " " for character in text)


_PAGES.filters |= {
    "score": "{:.3f}".format,
    "percent": "{:.1%}".format,
    "signed": "{:+.3f}".format,
    "printable": _printable,
}


def render(name: str, **values: Any) -> str:
    return _PAGES.get_template(name).render(**values)
