"""Decisions that users declare."""

from functools import cache, partial
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model, field_validator, model_validator

from victor_edge.decisions.base import Answer, Context, Decision, Moment
from victor_edge.decisions.names import as_list, by_known_keys, fold
from victor_edge.decisions.text import Passage, passage

DESCRIPTION = "label descriptions"
"""The source of the examples that stand for the labels themselves."""

_IDENTIFIER = r"^[A-Za-z][A-Za-z0-9_]*$"


class Declaration(BaseModel):
    """A choice among labels, as a recipe declares it and a model file carries it."""

    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    name: str = Field(pattern=_IDENTIFIER)
    description: str = ""
    inputs: Annotated[list[str], BeforeValidator(as_list)] = Field(min_length=1, max_length=4)
    """The context's text fields. The first is required."""
    output: str = Field("label", pattern=_IDENTIFIER)
    labels: dict[str, str] = Field(min_length=2, max_length=1000)
    """Each label with its description. The first answers when the model is unavailable."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        return by_known_keys(given, cls.model_fields)

    @field_validator("labels", mode="before")
    @classmethod
    def _described(cls, labels: Any) -> Any:
        if not isinstance(labels, dict | list):
            raise ValueError("expected a list of labels, or each label with its description")
        pairs = list(labels.items()) if isinstance(labels, dict) else [(label, "") for label in labels]
        if not all(isinstance(label, str) for label, _ in pairs):
            raise ValueError("YAML does not read numbers, yes, no, true or false as text; put such labels in quotes")
        if len({fold(label) for label, _ in pairs}) < len(pairs):
            raise ValueError("two labels differ only in letter case or separators")
        return {label: description or "" for label, description in pairs}

    @model_validator(mode="after")
    def _distinct_fields(self) -> "Declaration":
        names = [*map(fold, self.inputs), fold(self.output)]
        for name in names:
            if names.count(name) > 1 or name == "confidence" or hasattr(BaseModel, name) or not name[:1].isalpha():
                raise ValueError(f"{name!r} cannot name a field")
        return self

    def label_texts(self) -> dict[str, str]:
        """Each label in words, as a first example of itself."""
        return {x: ": ".join(filter(None, [x.replace("_", " "), text])) for x, text in self.labels.items()}

    def decision(self) -> Decision:
        return _decision(self.model_dump_json())


@cache
def _decision(declared: str) -> Decision:
    """One object for one declaration, since decisions and moments are compared by identity."""
    declaration = Declaration.model_validate_json(declared)
    name, labels = declaration.name.upper(), declaration.labels
    main, *others = declaration.inputs
    texts: dict[str, Any] = {main: (str, ...), **dict.fromkeys(others, (str | None, None))}
    guide = " ".join(f"{label}: {description}" for label, description in labels.items() if description)
    choice: dict[str, Any] = {declaration.output: (Literal[tuple(labels)], Field(description=guide))}
    return Decision(
        name,
        Moment(name, create_model("Context", __base__=Context, **texts), partial(_render, declaration.inputs)),
        create_model(declaration.name, __base__=Answer, __doc__=declaration.description, **choice),
        default={declaration.output: next(iter(labels))},
    )


def _render(inputs: list[str], context: Context) -> list[Passage]:
    return [passage(f"input{n}", getattr(context, name), head=64, tail=32) for n, name in enumerate(inputs)]
