"""A tool list that never changes within a conversation: a first choice, and two tools that find and call the rest.

A change of the list would rewrite the provider's prompt cache, and some models refuse it.
"""

import json
import logging
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from victor_edge.decisions.catalog import Tool, read_tools
from victor_edge.decisions.names import unknown
from victor_edge.decisions.tool_selection import named_in
from victor_edge.runtime.answer_caps import has_own_cap
from victor_edge.runtime.tools.asking import listed
from victor_edge.runtime.tools.cost import count_tokens
from victor_edge.runtime.tools.dialects import may_hide, replace_tools

if TYPE_CHECKING:
    from victor_edge.runtime.provider import EdgeModelProvider

logger = logging.getLogger("victor_edge")

FIND_TOOL, CALL_TOOL = "find_tools", "call_tool"

_FEW_TOOLS = 24
"""An agent with so few tools tends to need most of them, such as a look-up before each change."""
# The tokens that hiding must save in each model call, to be worth a further call for a tool that is missed.
_LEAST_SAVING, _LEAST_SAVING_IF_UNSURE = 1500, 4000
_FOUND = 6


class FirstChoice(NamedTuple):
    hidden: list[str]
    decision_id: str | None = None
    """For `edge.record_tools`."""


def choose_hidden(
    edge: "EdgeModelProvider",
    tools: Sequence[Any],
    request: str,
    instructions: str = "",
    previous_reply: str | None = None,
    used: Iterable[str] = (),
) -> FirstChoice:
    """The tools to hide for a whole conversation: none where that saves little, or on any failure.

    The same arguments give the same answer, so this waits for a new catalog's index whatever `timeout_ms` says.
    """
    try:
        catalog = read_tools(tools)
        candidates = [tool for tool in catalog if may_hide(tool) and not tool.free_text]
        is_forced = has_own_cap(edge.settings)
        if any(tool.is_search or tool.name in (FIND_TOOL, CALL_TOOL) for tool in catalog):
            return FirstChoice([])
        if not is_forced and (len(candidates) <= _FEW_TOOLS or count_tokens(candidates) < _LEAST_SAVING):
            return FirstChoice([])

        context = {
            "user_message": request,
            "previous_reply": previous_reply,
            "recent_tools": [*used, *named_in(instructions, (tool.name for tool in candidates))],
            "available_tools": candidates,
        }
        result = edge.classify_sync("TOOL_SELECTION", context, edge.settings.patient_ms)
        shown = {*result.output.tools, *result.output.extra}
        hidden = [tool for tool in candidates if tool.name not in shown]
        names = list(dict.fromkeys(tool.name for tool in hidden))
        saving = count_tokens(hidden) - count_tokens(fixed_tools(names))
        least = 0 if is_forced else _LEAST_SAVING_IF_UNSURE if result.unsure else _LEAST_SAVING
        return FirstChoice(names if result.source != "heuristic" and saving > least else [], result.id)
    except Exception as error:
        logger.warning("tool filter: %r; sending all tools", error)
        return FirstChoice([])


def fixed_tools(hidden: Sequence[str]) -> list[Tool]:
    """`FIND_TOOL` and `CALL_TOOL`."""
    query = {"type": "string", "description": "What you need to do, or tools' names."}
    name = {"type": "string", "description": "The tool's exact name."}
    arguments = {"type": "object", "description": "As the tool's schema says.", "additionalProperties": True}
    return [
        Tool(
            name=FIND_TOOL,
            description=f"Search your other tools when none here fits. They are: {listed(hidden)}.",
            parameters={"type": "object", "properties": {"query": query}, "required": ["query"]},
        ),
        Tool(
            name=CALL_TOOL,
            description=f"Call a tool that {FIND_TOOL} returned.",
            parameters={"type": "object", "properties": {"name": name, "arguments": arguments}, "required": ["name"]},
        ),
    ]


def with_fixed_tools(tools: Sequence[Any], hidden: Sequence[str]) -> list[Any]:
    """The list to send: the given objects that are not hidden, then the two fixed tools in the same dialect."""
    return replace_tools(tools, set(hidden), fixed_tools(hidden))


def find_tools(edge: "EdgeModelProvider", hidden_tools: Sequence[Any], query: object) -> str:
    """Answers a call of `FIND_TOOL` with the best tools' schemas."""
    catalog = {tool.name: tool for tool in read_tools(hidden_tools)}
    text = str(query or "")
    count = max(_FOUND, len(named_in(text, catalog)))
    found = [catalog[name] for name in edge.search_tools(text, list(catalog.values()), count)]
    schemas = (tool.model_dump(include={"name", "description", "parameters"}, exclude_none=True) for tool in found)
    lines = [json.dumps(schema, ensure_ascii=False, separators=(",", ":"), default=str) for schema in schemas]
    return "\n".join([f"Call one of these through {CALL_TOOL}. If none fits, search again in other words.", *lines])


def unwrap_call(arguments: object, names: Collection[str]) -> tuple[str, dict[str, Any]]:
    """The tool, among `names`, and the arguments that a call of `CALL_TOOL` stands for.

    Raises ValueError with a message for the agent.
    """
    call = _as_object(arguments)
    name = str(call.get("name") or "")
    if name not in names:
        raise ValueError(f"{unknown('tool', name, names)}. Search with {FIND_TOOL}.")
    # Some models put the tool's arguments beside its name.
    beside = {key: value for key, value in call.items() if key not in ("name", "arguments")}
    return name, beside | _as_object(call.get("arguments") or {})


def _as_object(arguments: object) -> dict[str, Any]:
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        raise ValueError(f'{CALL_TOOL} takes {{"name": "...", "arguments": {{...}}}}, where `arguments` is an object.')
    return parsed
