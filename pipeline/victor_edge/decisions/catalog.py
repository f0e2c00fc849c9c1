"""The one reading of tool dialects: OpenAI, Anthropic, MCP, Gemini, Bedrock, frameworks' tool objects and bare names.

An *entry* is one item of a `tools` list. Most entries hold one tool, but Gemini's and OpenAI's namespaces hold several.
"""

import inspect
import operator
import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from victor_edge.decisions.base import Context

MAX_TOOLS = 10_000

_WRAPPERS = ("function", "custom", "toolSpec", "toolUse", "functionCall", "function_call")
_DECLARATIONS = ("functionDeclarations", "function_declarations")
_SCHEMA_KEYS = (
    "parameters",
    "input_schema",
    "inputSchema",
    "parametersJsonSchema",
    "parameters_json_schema",
    "params_json_schema",
)
_SEARCH_NAME = re.compile(r"(?:^|__|\.)(?:tool_?search|search_?tools$)", re.IGNORECASE)

# Left out of a dump unless set, so that an ordinary tool is logged as a name, a description and parameters.
_Flag = Annotated[bool, Field(exclude_if=operator.not_)]


class Tool(Context):
    name: str
    """A built-in tool that has no name goes by its type."""
    description: str = ""
    parameters: dict[str, Any] | None = None
    """The JSON Schema of the arguments."""
    namespace: str | None = Field(default=None, exclude_if=operator.not_)
    built_in: _Flag = False
    """The provider defines it, so its schema is unknown and it cannot be described by its words."""
    deferred: _Flag = False
    """The model sees it only after searching for it."""
    free_text: _Flag = False
    """It takes plain text, not JSON arguments."""

    @property
    def arguments(self) -> tuple[str, ...]:
        declared = self.parameters and self.parameters.get("properties")
        return tuple(declared) if isinstance(declared, dict) else ()

    @property
    def is_search(self) -> bool:
        """Whether the model finds other tools with it."""
        return bool(_SEARCH_NAME.search(self.name))

    @model_validator(mode="before")
    @classmethod
    def _from_any_dialect(cls, given: Any) -> Any:
        return _fields(_as_dict(given))


def tools_in(entry: object) -> list[Tool]:
    """The tools that one entry holds. Raises ValueError if it is in no dialect."""
    return [Tool.model_validate(tool) for tool in _flattened([entry])]


def read_tools(entries: Iterable[object]) -> list[Tool]:
    """The tools that a `tools` list holds, in order. Raises ValueError for an entry that is in no dialect."""
    return [tool for entry in entries for tool in tools_in(entry)]


def members_key(entry: object) -> str | None:
    """The key under which an entry lists several tools, or None if it is no such group."""
    if not isinstance(entry, dict):
        return None
    keys = ("tools",) if entry.get("type") == "namespace" else _DECLARATIONS
    return next((key for key in keys if isinstance(entry.get(key), list)), None)


def unwrapped(given: dict[str, Any]) -> dict[str, Any]:
    """A tool or a call without the key that its API puts it under."""
    for key in _WRAPPERS:
        if key in given and isinstance(given[key], dict) and (key != "custom" or "name" not in given):
            return given[key]
    return given


def name_of(tool: object) -> str | None:
    """The name in one tool or call of any dialect. None for a group of tools, and for a nameless built-in one."""
    if isinstance(tool, BaseModel) and not hasattr(tool, "name"):
        tool = tool.model_dump(exclude_none=True)
    if isinstance(tool, dict):
        name = None if members_key(tool) else unwrapped(tool).get("name")
    else:
        name = getattr(tool, "name", None) or getattr(tool, "__name__", tool)
    return name if isinstance(name, str) else None


def _flattened(entries: Iterable[object]) -> Iterator[object]:
    """One item for each tool."""
    for given in entries:
        entry = given if isinstance(given, Tool) else _as_dict(given)
        if not isinstance(entry, dict) or _is_plain(entry):
            yield entry
        elif key := members_key(entry):
            namespace = {"namespace": entry["name"]} if "name" in entry else {}
            members = map(_as_dict, entry[key])
            yield from (member | namespace if isinstance(member, dict) else member for member in members)
            # Gemini allows its built-in tools in the same entry.
            yield from ({"type": kind} for kind in _keyed_built_ins(entry))
        elif entry.keys().isdisjoint(("type", *_WRAPPERS)) and _keyed_built_ins(entry):
            yield from ({"type": kind, "name": entry[kind].get("name")} for kind in _keyed_built_ins(entry))
        elif "cachePoint" not in entry:
            yield entry


def _is_plain(entry: dict[str, Any]) -> bool:
    return ("name" in entry or "function" in entry) and entry.get("type") != "namespace"


def _keyed_built_ins(entry: dict[str, Any]) -> list[str]:
    """Gemini and Bedrock write a built-in tool as a key, such as `{"googleSearch": {}}`."""
    others = (*_SCHEMA_KEYS, "cachePoint", "cache_control")
    return [key for key, value in entry.items() if isinstance(value, dict) and key not in others]


def _fields(entry: Any) -> Any:
    """A `Tool`'s fields, from one tool in any dialect."""
    if not isinstance(entry, dict):
        return entry
    tool, kind = unwrapped(entry), entry.get("type") or "function"
    name = tool.get("name")
    schema = next((tool[key] for key in _SCHEMA_KEYS if tool.get(key)), None)
    if isinstance(schema, dict) and schema.keys() == {"json"}:  # Bedrock
        schema = schema["json"]
    built_in = kind not in ("function", "custom") and not (name and schema)
    return {
        "name": kind if built_in and not name else name,
        "description": tool.get("description") or "",
        "parameters": schema,
        "namespace": entry.get("namespace"),
        "built_in": built_in or bool(entry.get("built_in")),
        "deferred": bool(entry.get("defer_loading") or tool.get("defer_loading") or entry.get("deferred")),
        "free_text": bool(entry.get("free_text")) or (kind == "custom" and schema is None),
    }


def _as_dict(tool: Any) -> Any:
    """A bare name, a function or a framework's object as a dict. Anything else is left for `Tool` to refuse."""
    if isinstance(tool, dict):
        return tool
    if isinstance(tool, str):
        return {"name": tool}
    if inspect.isclass(tool) or inspect.isroutine(tool):
        schema = tool.model_json_schema() if hasattr(tool, "model_json_schema") else None
        return {"name": tool.__name__, "description": inspect.getdoc(tool), "parameters": schema}
    if hasattr(type(tool), "tool_call_schema"):
        return _from_langchain(tool)
    tool = getattr(tool, "tool_def", tool)  # pydantic-ai
    if isinstance(tool, BaseModel) and not hasattr(tool, "description"):  # An SDK's own type for an entry.
        return tool.model_dump(exclude_none=True)
    if not hasattr(tool, "name"):
        return tool
    fields = {key: getattr(tool, key, None) for key in ("name", "description", "type", "defer_loading")}
    # No further than the first that is set: the MCP SDK warns of a look at its old name.
    schema = next(filter(None, (getattr(tool, key, None) for key in _SCHEMA_KEYS)), None)
    if isinstance(schema, BaseModel):  # Google's SDK
        schema = schema.model_dump(mode="json", by_alias=True, exclude_none=True)
    fields["parameters"] = schema
    if members := getattr(tool, "tools", None):
        fields["tools"] = members
    # The OpenAI Agents SDK's hosted tools have a name and nothing else to read.
    return fields | {"built_in": type(tool).__module__.startswith("agents.") and not hasattr(tool, "description")}


def _from_langchain(tool: Any) -> dict[str, Any]:
    schema = tool.tool_call_schema
    return {
        "name": tool.name,
        "description": tool.description,
        "parameters": schema if isinstance(schema, dict) else schema.model_json_schema(),
        "defer_loading": (tool.extras or {}).get("defer_loading"),
    }


def _listed(given: Any) -> Any:
    """The tools in a list of entries, in names with commas between them, or in an API's object around such a list."""
    if isinstance(given, str):
        return [name.strip() for name in given.split(",") if name.strip()]
    if isinstance(given, dict):
        given = [given] if members_key(given) else given.get("tools", given)
    # A list that is too long is refused unread.
    readable = isinstance(given, list | tuple) and len(given) <= MAX_TOOLS
    return list(_flattened(given)) if readable else given


Catalog = Annotated[list[Tool], BeforeValidator(_listed), Field(max_length=MAX_TOOLS)]
