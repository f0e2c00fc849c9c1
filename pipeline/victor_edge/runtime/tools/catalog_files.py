"""Files of tools, and of requests with the tools that they need."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter

from victor_edge.decisions.catalog import Catalog, Tool, name_of
from victor_edge.decisions.names import explain, fold, unknown
from victor_edge.files import InputError
from victor_edge.files.lines import MAX_LINE_BYTES, format_of, read_lines, read_objects

_CATALOG: TypeAdapter[list[Tool]] = TypeAdapter(Catalog, config={"defer_build": True})
_WRAPPERS = ("result", "tools", "functions", "available_tools")


class LabelledRequest(BaseModel):
    user_message: str
    tools: list[str] = Field(min_length=1)


class LabelledCatalog(NamedTuple):
    tools: list[Tool]
    requests: list[LabelledRequest]


def read_catalog(path: Path) -> list[Any]:
    """The schemas or names as they stand: a JSON list, the `tools` of an API request or MCP reply, or JSON Lines."""
    found = [line for _, line in read_objects(path)] if format_of(path) == ".jsonl" else _document(path)
    for wrapper in _WRAPPERS:
        if isinstance(found, dict):
            found = next((value for key, value in found.items() if fold(key) == wrapper), found)
    if not isinstance(found, list) or not found:
        raise InputError(f"{path}: expected a list of tools, or an object with one under `tools`")
    try:
        # A provider's built-in tool has a type and no name.
        _CATALOG.validate_python([tool for tool in found if name_of(tool) or not _is_built_in(tool)])
    except ValueError as error:
        raise InputError(f"{path}: tool {explain(error)}") from None
    return found


def read_labelled(catalog: Path, requests: Path) -> LabelledCatalog:
    tools = [Tool.model_validate(tool) for tool in read_catalog(catalog) if name_of(tool)]
    return LabelledCatalog(tools, list(_requests(requests, {tool.name for tool in tools})))


def _requests(path: Path, names: set[str]) -> Iterator[LabelledRequest]:
    for number, line in read_objects(path):
        try:
            request = LabelledRequest.model_validate({fold(key): value for key, value in line.items()})
            if strangers := [name for name in request.tools if name not in names]:
                raise ValueError(unknown("tool", strangers[0], names))
        except ValueError as error:
            raise InputError(f"{path}:{number}: {explain(error)}") from None
        yield request


def _is_built_in(tool: object) -> bool:
    return isinstance(tool, dict) and tool.get("type", "function") != "function"


def _document(path: Path) -> object:
    data = bytearray()
    for _, line in read_lines(path):
        data += line
        if len(data) > MAX_LINE_BYTES:
            raise InputError(f"{path}: a catalog may have at most {MAX_LINE_BYTES >> 20} MB")
    try:
        return json.loads(data.decode("utf-8-sig"), strict=False)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON: {error}") from None
