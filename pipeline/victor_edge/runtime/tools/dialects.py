"""Changing a `tools` list without changing its dialect."""

from collections.abc import Collection, Sequence
from typing import Any

from victor_edge.decisions.catalog import Tool, members_key, name_of, tools_in

_OWN_SCHEMA_KEYS = ("input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")


def may_hide(tool: Tool) -> bool:
    """A provider's own tool cannot be reached through ours, a deferred one costs nothing, and a search finds others."""
    return not (tool.built_in or tool.deferred or tool.is_search)


def replace_tools(entries: Sequence[Any], hidden: Collection[str], added: Sequence[Tool]) -> list[Any]:
    """The entries without the hidden tools, and then the `added` ones in the dialect of a hidden one."""
    kept, changed = [], []
    for entry in entries:
        rest = _without(entry, hidden)
        if rest is not entry:
            changed.append(entry)
        if rest is not None:
            kept.append(rest)
    if not changed or not added:
        return kept

    like = changed[0]
    new = [in_dialect(tool, like) for tool in added]
    key = members_key(like)
    if key and like.get("type") != "namespace":
        return _declared(kept, key, new)
    # Anthropic caches the tools up to the one that carries this mark.
    marks = [entry["cache_control"] for entry in changed if isinstance(entry, dict) and "cache_control" in entry]
    if marks:
        new[-1]["cache_control"] = marks[-1]
    return kept + new


def in_dialect(tool: Tool, like: Any = None) -> Any:
    """`tool` written as the entry `like` is. The default is the dialect of OpenAI's chat completions."""
    if isinstance(like, str):
        return tool.name
    named = {"name": tool.name, "description": tool.description}
    if not isinstance(like, dict) or "function" in like or "custom" in like:
        return {"type": "function", "function": named | {"parameters": tool.parameters}}
    if "toolSpec" in like:
        return {"toolSpec": named | {"inputSchema": {"json": tool.parameters}}}
    own_key = next((key for key in _OWN_SCHEMA_KEYS if key in like), None)
    if own_key:
        return named | {own_key: tool.parameters}
    if "type" in like:
        # The Responses API is strict by default, which would allow no keys in an object that lists none.
        is_open = tool.parameters and any(p["type"] == "object" for p in tool.parameters["properties"].values())
        return {"type": "function", **named, "parameters": tool.parameters} | ({"strict": False} if is_open else {})
    # For the same reason, Gemini needs JSON Schema and not its own kind.
    return named | {"parametersJsonSchema" if members_key(like) else "parameters": tool.parameters}


def _without(entry: Any, hidden: Collection[str]) -> Any:
    """The entry itself if it holds no hidden tool, and None if it holds nothing else."""
    key = members_key(entry)
    if not key:
        return None if name_of(entry) in hidden and all(map(may_hide, tools_in(entry))) else entry
    members = [member for member in entry[key] if _without(member, hidden) is not None]
    if len(members) == len(entry[key]):
        return entry
    return entry | {key: members} if members or "name" not in entry else None


def _declared(entries: list[Any], key: str, declarations: list[Any]) -> list[Any]:
    """Gemini wants its functions in one entry, so the new ones join the first such."""
    place = next(place for place, entry in enumerate(entries) if members_key(entry) == key)
    entries[place] = entries[place] | {key: entries[place][key] + declarations}
    return [entry for entry in entries if entry != {key: []}]
