"""The items of OpenAI's Responses API that are no messages: calls and their outputs."""

from victor_edge.logs.content import Record, fields_of
from victor_edge.logs.messages.parts import HOSTED_CALLS, first_of
from victor_edge.logs.transcript import Transcript

_OTHERS = {"reasoning", "compaction", "agent_message", "item_reference", "tool_search_output"}


def is_item(record: Record) -> bool:
    kind = str(record.get("type"))
    return kind.endswith(("_call", "_call_output")) or kind.startswith("mcp_") or kind in _OTHERS


def read_item(item: Record, transcript: Transcript) -> None:
    kind, call_id = item["type"], first_of(item, "call_id", "id")
    if kind == "reasoning":
        transcript.respond()
    if kind.endswith("_call"):
        arguments = first_of(item, "arguments", "input", "action", "actions", "operation", "queries", "code")
        transcript.call(_tool_name(item), fields_of(arguments) or arguments, call_id)
    if kind in HOSTED_CALLS or kind.endswith("_output"):
        output = first_of(item, "error", "output", "outputs", "results", "tools")
        failed = item.get("error") or item.get("status") == "failed" or None
        if kind == "shell_call_output" and isinstance(output, list):
            commands = [fields_of(command) for command in output]
            output = "\n".join(command.get("stdout", "") + command.get("stderr", "") for command in commands)
            failed = any(fields_of(command.get("outcome")).get("exit_code", 1) for command in commands)
        transcript.result(output, failed, call_id)


def _tool_name(item: Record) -> str:
    name, namespace = item.get("name") or item["type"].removesuffix("_call"), item.get("namespace")
    return name if namespace in (None, "", "functions", name) else f"{namespace.rstrip('_')}__{name}"
