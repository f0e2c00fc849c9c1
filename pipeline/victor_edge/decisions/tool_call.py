"""The decision about whether a tool call is valid. A schema settles it, so no model is asked."""

import time
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, model_validator

from victor_edge.decisions.base import Answer, Context, Decision, Moment, Output
from victor_edge.decisions.catalog import Catalog, Tool, unwrapped
from victor_edge.decisions.names import nearest, unknown

_DEFAULT_SECONDS = 0.4
_ARGUMENT_KEYS = ("arguments", "input", "args", "parameters", "params", "tool_input", "tool_args", "tool_kwargs")


class ToolCall(Context):
    name: str = Field(validation_alias=AliasChoices("name", "tool_name", "toolName"))
    arguments: Any = Field(None, validation_alias=AliasChoices(*_ARGUMENT_KEYS))
    namespace: str | None = Field(default=None, exclude_if=lambda namespace: namespace is None)

    @model_validator(mode="before")
    @classmethod
    def _from_any_dialect(cls, given: Any) -> Any:
        if isinstance(given, BaseModel):  # An SDK's own type for a call.
            given = given.model_dump(exclude_unset=True)
        if not isinstance(given, dict):
            return given
        return given.get("params") if given.get("method") == "tools/call" else unwrapped(given)


class ProposedCall(Context):
    tool_call: ToolCall
    available_tools: Catalog


class CallValidity(Answer):
    """Whether the call names an offered tool and fits its schema."""

    valid: bool
    corrections: list[str]


def check_call(proposed: ProposedCall, deadline: float | None = None) -> Output:
    """The answer, by a deadline on `time.monotonic()`. Raises TimeoutError or ValueError where it cannot tell."""
    # jsonschema takes a tenth of a second to import, which other decisions should not pay.
    from victor_edge.decisions.schema_check import corrections

    call = proposed.tool_call
    tool = _called(call, proposed.available_tools)
    if tool is None:
        found = [_unknown_tool(call, proposed.available_tools)]
    elif tool.free_text or (tool.built_in and not tool.parameters):
        found = []
    else:
        found = corrections(tool, call.arguments, time.monotonic() + _DEFAULT_SECONDS if deadline is None else deadline)
    return {"valid": not found, "corrections": found, "confidence": 1.0}


def _full_name(named: Tool | ToolCall) -> str:
    return f"{named.namespace}.{named.name}" if named.namespace else named.name


def _called(call: ToolCall, tools: list[Tool]) -> Tool | None:
    """A namespace may be left out of the call, or of a catalog that the host has flattened."""
    name = _full_name(call)
    exact = [tool for tool in tools if _full_name(tool) == name]
    loose = [tool for tool in tools if tool.name == call.name and not (tool.namespace and call.namespace)]
    return next(iter(exact or loose), None)


def _unknown_tool(call: ToolCall, tools: list[Tool]) -> str:
    names = [_full_name(tool) for tool in tools]
    has_toolset = any(tool.built_in and (tool.name == "mcp" or "toolset" in tool.name) for tool in tools)
    if has_toolset and not nearest(_full_name(call), names, likeness=0.8):
        raise ValueError("the tool may belong to a provider's toolset, whose tools are not listed")
    return unknown("tool", _full_name(call), names)


DECISIONS = [
    Decision(
        "TOOL_CALL_VALIDATION",
        Moment("tool_call", ProposedCall),
        CallValidity,
        default={"valid": True, "corrections": []},
        exact=check_call,
        learned=False,
    )
]
