"""The tool calls and results among a message's parts, in each provider's spelling."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from victor_edge.logs.content import Record, fields_of


class CallPart(NamedTuple):
    tool: Any
    arguments: Any
    id: Any


class ResultPart(NamedTuple):
    content: Any
    is_error: Any
    """None where the format does not say, so that the result's wording decides."""
    id: Any


HOSTED_CALLS = {"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call"}
"""OpenAI runs these itself, and no output item follows."""

_CALLS = {"tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "server_tool_call", "toolCall"}


def tool_part(part: Record) -> CallPart | ResultPart | None:
    """None for a part that is neither a call nor a result."""
    kind = part.get("type")
    if kind in ("text", "thinking"):
        return None
    if not isinstance(kind, str):
        return _gemini_part(part) or _bedrock_part(part)
    if kind in _CALLS:
        return call_of(part)
    if kind in HOSTED_CALLS:  # LangChain keeps these items of the Responses API as parts.
        arguments = first_of(part, "arguments", "action", "queries", "code")
        return CallPart(part.get("name") or kind.removesuffix("_call"), arguments, part.get("id"))
    if kind == "tool_result":
        return ResultPart(part.get("content"), part.get("is_error", False), part.get("tool_use_id"))
    if kind.endswith("_tool_result"):
        return _server_result(part)
    if kind.endswith("tool_call_response"):  # OpenTelemetry
        return ResultPart(first_of(part, "response", "result", kind), None, part.get("id"))
    if kind == "tool-call":  # Vercel's AI SDK
        return CallPart(part["toolName"], first_of(part, "input", "args"), part.get("toolCallId"))
    if kind == "tool-result":
        output = first_of(part, "output", "result")
        failed = str(fields_of(output).get("type")).startswith("error")
        return ResultPart(fields_of(output).get("value", output), failed or None, part.get("toolCallId"))
    return None


def calls_then_results(parts: list[Any]) -> Iterator[Any]:
    """Vercel's UI messages hold a call and its result as one part. Calls that stand together are parallel."""
    results: list[Record] = []
    for part in parts:
        tool = fields_of(part).get("toolInvocation") or fields_of(part)
        if "toolCallId" not in tool or "state" not in tool:
            yield from (*results, part)
            results = []
            continue
        yield tool | {"type": "tool-call", "toolName": tool.get("toolName") or tool["type"].removeprefix("tool-")}
        if tool["state"] in ("output-error", "output-denied"):
            error = {"type": "error-text", "value": tool.get("errorText", "The user rejected the call")}
            results.append(tool | {"type": "tool-result", "output": error})
        elif tool["state"] in ("output-available", "result"):
            output = {"type": "json", "value": first_of(tool, "output", "result")}
            results.append(tool | {"type": "tool-result", "output": output})
    yield from results


def call_of(call: Record) -> CallPart:
    function = fields_of(first_of(call, "function", "custom") or call)
    return CallPart(function["name"], first_of(function, "arguments", "args", "input"), call.get("id"))


def first_of(record: Record, *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if record.get(key) is not None:
            return record[key]
    return None


def _gemini_result(answer: Record) -> ResultPart:
    response = answer.get("response")
    said = fields_of(response)
    content = said.get("error") or said.get("output", response)
    return ResultPart(content, bool(said.get("error")) or None, answer.get("id") or answer.get("name"))


def _gemini_part(part: Record) -> CallPart | ResultPart | None:
    call = fields_of(first_of(part, "functionCall", "function_call"))
    if call:
        return CallPart(call["name"], call.get("args"), call.get("id") or call["name"])
    code = fields_of(first_of(part, "executableCode", "executable_code"))
    if code:
        return CallPart("code_execution", code.get("code"), "code_execution")
    ran = fields_of(first_of(part, "codeExecutionResult", "code_execution_result"))
    if ran:
        return ResultPart(ran.get("output"), ran.get("outcome") != "OUTCOME_OK", "code_execution")
    answer = fields_of(first_of(part, "functionResponse", "function_response"))
    return _gemini_result(answer) if answer else None


def _bedrock_part(part: Record) -> CallPart | ResultPart | None:
    if "toolUse" in part:
        call = part["toolUse"]
        return CallPart(call["name"], call.get("input"), call.get("toolUseId"))
    if "toolResult" in part:
        result = part["toolResult"]
        blocks = result.get("content") or []
        content = blocks[0]["json"] if len(blocks) == 1 and "json" in blocks[0] else blocks
        return ResultPart(content, result.get("status") == "error" or None, result.get("toolUseId"))
    return None


def _server_result(part: Record) -> ResultPart:
    """The result of a tool that the provider ran, as Anthropic or LangChain gives it."""
    content = first_of(part, "content", "output")
    details = fields_of(content)
    failed = part.get("is_error") or part.get("status") == "error" or details.get("error_code")
    return ResultPart(content, failed or details.get("return_code"), first_of(part, "tool_use_id", "tool_call_id"))
