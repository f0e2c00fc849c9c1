"""The tools on offer, from OpenAI, Anthropic or MCP schemas, or bare names."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from victor_edge.decisions.base import Context

MAX_TOOLS = 10_000


class Tool(Context):
    name: str
    description: str = ""
    parameters: dict[str, Any] | None = None
    """The JSON Schema of the arguments."""

    @property
    def arguments(self) -> tuple[str, ...]:
        declared = self.parameters and self.parameters.get("properties")
        return tuple(declared) if isinstance(declared, dict) else ()

    @model_validator(mode="before")
    @classmethod
    def _from_any_dialect(cls, given: Any) -> Any:
        if isinstance(given, str):
            return {"name": given}
        if not isinstance(given, dict):
            return given
        tool = unwrapped(given)
        schema = tool.get("parameters") or tool.get("input_schema") or tool.get("inputSchema")
        return {"name": tool.get("name"), "description": tool.get("description") or "", "parameters": schema}


def unwrapped(given: dict[str, Any]) -> dict[str, Any]:
    """OpenAI's chat completions put a schema or a call under `function`."""
    return given["function"] if isinstance(given.get("function"), dict) else given


def name_of(tool: object) -> str | None:
    """The name in a schema or call of any dialect. None for a provider's built-in tool that has none."""
    if isinstance(tool, dict):
        tool = unwrapped(tool).get("name")
    name = getattr(tool, "name", tool)
    return name if isinstance(name, str) else None


def _split(names: object) -> object:
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else names


Catalog = Annotated[list[Tool], BeforeValidator(_split), Field(max_length=MAX_TOOLS)]
