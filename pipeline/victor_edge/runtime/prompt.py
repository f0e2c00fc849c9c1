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

    Of the sections named after labels of PROMPT_FOCUS, the `required` ones are always in, and the model's choice fills
    up to `max_sections`. Sections with other names are always in. When the model is unsure or fails, every section is.
    Raises ValueError if a required section does not exist.
    """
    always = {fold(resolve("section", name, sections)) for name in required}
    labels = {str(question.member) for question in edge.decisions["PROMPT_FOCUS"].questions}
    result = edge.classify_sync("PROMPT_FOCUS", {"user_message": user_message, "previous_reply": previous_reply})
    names = list(sections)
    if not result.unsure and result.source != "heuristic":
        optional = labels.intersection(map(fold, sections)) - always
        room = max(0, edge.settings.of("PROMPT_FOCUS").max_sections - len(always & labels))
        unneeded = optional.difference([label for label in result.output.sections if label in optional][:room])
        names = [name for name in names if fold(name) not in unneeded]
    return Prompt("\n\n".join(sections[name] for name in names), names)
