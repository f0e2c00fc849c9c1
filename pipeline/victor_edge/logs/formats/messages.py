"""OpenAI's and Anthropic's message lists: bare, under `messages`, or under `traj` as tau-bench saves them."""

import re
from typing import Any

from victor_edge.decisions.names import resolve
from victor_edge.logs.conversations import Conversations, Record
from victor_edge.logs.transcript import Transcript

_AGENT = "messages"
_ROLES = ("user", "assistant", "tool", "function", "system", "developer")
_LIMIT = re.compile(r"limit|max_|cost|budget", re.I)
_ITEMS = ("function_call", "function_call_output", "custom_tool_call", "custom_tool_call_output", "reasoning")


def recognises(record: Record) -> bool:
    return "messages" in record or "traj" in record or "role" in record or record.get("type") in _ITEMS


def read(record: Record, log: Conversations) -> None:
    if "messages" not in record and "traj" not in record:
        return read_message(record, log.current(_AGENT))
    messages = record.get("messages", record.get("traj"))
    if not isinstance(messages, list):
        raise ValueError("the messages are not a list")
    transcript = log.start(_AGENT, record.get("group") or record.get("id"))
    _describe(transcript, record)
    for message in messages:
        read_message(message, transcript)
    return None


def read_message(message: Record, transcript: Transcript) -> None:
    """A chat message, or an item of OpenAI's Responses API."""
    if "role" not in message:
        return _read_item(message, transcript)
    role, content = resolve("role", message["role"], _ROLES), message.get("content")
    parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
    if role in ("tool", "function"):
        transcript.result(content, message.get("is_error"), message.get("tool_call_id"))
    elif role == "assistant":
        transcript.say(content)
        _read_calls(message, parts, transcript)
    elif role == "user":
        for part in parts:
            if part.get("type") == "tool_result":
                transcript.result(part.get("content"), part.get("is_error", False), part.get("tool_use_id"))
        transcript.user(content)
    else:
        transcript.host(content)
    return None


def _read_calls(message: Record, parts: list[Record], transcript: Transcript) -> None:
    for part in parts:
        if part.get("type") == "tool_use":
            transcript.call(part["name"], part.get("input"), part.get("id"))
    for call in message.get("tool_calls") or filter(None, [message.get("function_call")]):
        function = call.get("function", call)
        transcript.call(function["name"], function.get("arguments"), call.get("id"))


def _read_item(item: Record, transcript: Transcript) -> None:
    if item["type"] in ("function_call", "custom_tool_call"):
        transcript.call(item["name"], item.get("arguments", item.get("input")), item.get("call_id"))
    elif item["type"] in ("function_call_output", "custom_tool_call_output"):
        transcript.result(item.get("output"), None, item.get("call_id"))


def _describe(transcript: Transcript, record: Record) -> None:
    name = transcript.excerpts.name
    transcript.agent = name(record.get("agent")) or ("tau-bench" if "traj" in record else _AGENT)
    transcript.source = name(record.get("source"))
    transcript.task = name(record.get("task", record.get("task_id")))
    success: Any = record["reward"] == 1 if "reward" in record else record.get("success")
    transcript.success = success if isinstance(success, bool) else None
    transcript.hit_limit = is_limit(record.get("stop"))
    transcript.offer(record.get("tools") or record.get("functions") or [])


def is_limit(exit_status: object) -> bool:
    return bool(_LIMIT.search(str(exit_status)))
