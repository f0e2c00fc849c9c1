"""The decision about whether a tool call is valid. A schema settles it, so no model is asked."""

from typing import Any

from pydantic import AliasChoices, Field, model_validator

from victor_edge.decisions.base import Answer, Context, Decision, Moment, Output
from victor_edge.decisions.catalog import Catalog, unwrapped


class ToolCall(Context):
    name: str
    arguments: Any = Field(None, validation_alias=AliasChoices("arguments", "input", "args"))

    @model_validator(mode="before")
    @classmethod
    def _from_any_dialect(cls, given: Any) -> Any:
        return unwrapped(given) if isinstance(given, dict) else given


class ProposedCall(Context):
    tool_call: ToolCall
    available_tools: Catalog


class CallValidity(Answer):
    """Whether the call names an offered tool and fits its schema."""

    valid: bool
    corrections: list[str]


def _validate(proposed: ProposedCall) -> Output:
    # jsonschema takes a tenth of a second to import, which other decisions should not pay.
    from victor_edge.decisions.schema_check import corrections

    found = corrections(proposed.tool_call.name, proposed.tool_call.arguments, proposed.available_tools)
    return {"valid": not found, "corrections": found, "confidence": 1.0}


DECISIONS = [
    Decision(
        "TOOL_CALL_VALIDATION",
        Moment("tool_call", ProposedCall),
        CallValidity,
        default={"valid": True, "corrections": []},
        exact=_validate,
        learned=False,
    )
]
