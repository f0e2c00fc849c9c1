"""A system prompt made of the sections that a message needs."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple

from victor_edge.decisions.names import fold, resolve

if TYPE_CHECKING:
    from victor_edge.runtime.provider import EdgeModelProvider


class Prompt(NamedTuple):
    text: str
    sections: list[str]
    """The names of the sections in `text`."""


def assemble_prompt(
    edge: "EdgeModelProvider",
    sections: Mapping[str, str],
    user_message: str,
    previous_reply: str | None = None,
    required: Collection[str] = (),
) -> Prompt:
    """Joins the needed `sections` in their given order. Call it once a conversation, to keep the prompt cache warm.

    The model chooses up to `max_sections` among the names that are labels of PROMPT_FOCUS. `required` sections, and
    those with any other name, are always in. When the model is unsure or fails, every section is.
    Raises ValueError if a required section does not exist.
    """
    always = {resolve("section", name, sections) for name in required}
    labels = {question.member for question in edge.decisions["PROMPT_FOCUS"].questions}
    result = edge.classify_sync("PROMPT_FOCUS", {"user_message": user_message, "previous_reply": previous_reply})
    trusted = not result.unsure and result.source != "heuristic"
    unneeded = labels - set(result.output.sections) if trusted else set()
    names = [name for name in sections if name in always or fold(name) not in unneeded]
    return Prompt("\n\n".join(sections[name] for name in names), names)
