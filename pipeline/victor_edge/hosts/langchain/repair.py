"""Tool calls that miss their schema. Slips of form are mended; what would take a guess goes back to the model."""

import ast
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage, InvalidToolCall, ToolCall
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from victor_edge.decisions.catalog import name_of
from victor_edge.decisions.names import fold
from victor_edge.decisions.text import unfenced
from victor_edge.hosts.langchain.advisor import Advisor
from victor_edge.hosts.langchain.messages import noted

_JSON_WORDS = {"true": True, "false": False, "null": None}
_PARSED_TYPES = {"integer": (int,), "number": (int, float), "boolean": (bool,), "array": (list,), "object": (dict,)}
_LONGEST_ARGUMENTS = 200_000


def mend(reply: AIMessage, tools: Sequence[Any]) -> AIMessage:
    """Done to the reply itself, so that approval and other middleware see the call that will run."""
    by_name = {name: tool for tool in tools if (name := name_of(tool))}
    calls, unreadable = list(reply.tool_calls), []
    for broken in reply.invalid_tool_calls:
        if broken["name"] in by_name and (call := _reread(broken)):
            calls.append(call)
        else:
            unreadable.append(broken)
    calls = [_respell(call, by_name) for call in calls]
    if calls == reply.tool_calls:
        return reply
    mended = reply.model_copy(update={"tool_calls": calls, "invalid_tool_calls": unreadable})
    return noted(mended, repaired=[call["id"] for call in calls if call not in reply.tool_calls])


def corrections(advisor: Advisor, request: ToolCallRequest) -> list[str]:
    catalog = [convert_to_openai_tool(request.tool)] if request.tool else [t.name for t in request.runtime.tools]
    call = {"name": request.tool_call["name"], "arguments": request.tool_call["args"]}
    result = advisor.classify_sync("TOOL_CALL_VALIDATION", {"tool_call": call, "available_tools": catalog})
    return list(result.output.corrections)


def checks_itself(request: ToolCallRequest) -> bool:
    """Whether LangChain may have the last word on a faulty call.

    A pydantic schema accepts more than its JSON form says. But it drops an unknown argument, such as a misspelt
    `dry_run`, without a word; and a plain JSON schema is not checked at all.
    """
    if not request.tool or not (schema := request.tool.args_schema):
        return True
    if isinstance(schema, dict):
        return False
    takes_any = getattr(schema, "model_config", {}).get("extra") == "allow"
    return takes_any or request.tool_call["args"].keys() <= request.tool.args.keys()


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(_JSON_WORDS[node.id])


def _reread(broken: InvalidToolCall) -> ToolCall | None:
    """Reads a code fence, single quotes and trailing commas. Arguments that were cut off are never completed."""
    text = unfenced(broken["args"] or "")
    if not broken["name"] or not broken["id"] or len(text) > _LONGEST_ARGUMENTS:
        return None
    arguments = None
    with suppress(ValueError, RecursionError):
        arguments = json.loads(text, strict=False)
    if arguments is None and "\\" not in text:  # Python and JSON read some escapes differently.
        with suppress(ValueError, SyntaxError, KeyError, TypeError, RecursionError, MemoryError):
            arguments = json.loads(json.dumps(ast.literal_eval(_JsonWords().visit(ast.parse(text, mode="eval")))))
    if not isinstance(arguments, dict):
        return None
    return ToolCall(name=broken["name"], args=arguments, id=broken["id"], type="tool_call")


def _respell(call: ToolCall, tools: dict[str, Any]) -> ToolCall:
    name = call["name"] if call["name"] in tools else _spelt(call["name"].removeprefix("functions."), tools)
    if not isinstance(tool := tools.get(name), BaseTool):
        return call
    declared = tool.args
    unused = declared.keys() - call["args"].keys()
    arguments = {key if key in declared else _spelt(key, unused): value for key, value in call["args"].items()}
    if len(arguments) < len(call["args"]):
        return call
    return {**call, "name": name, "args": {key: _typed(value, declared.get(key)) for key, value in arguments.items()}}


def _spelt(given: str, known: Iterable[str]) -> str:
    """The one name that differs only in case and separators. A merely similar name may do something else."""
    matches = [name for name in known if fold(name).replace("_", "") == fold(given).replace("_", "")]
    return matches[0] if len(matches) == 1 else given


def _typed(value: Any, schema: Any) -> Any:
    """A number, list or object that was sent as text."""
    if isinstance(value, str) and isinstance(schema, dict):
        with suppress(ValueError, RecursionError):
            if (wanted := _PARSED_TYPES.get(str(schema.get("type")))) and type(parsed := json.loads(value)) in wanted:
                return parsed
    return value
