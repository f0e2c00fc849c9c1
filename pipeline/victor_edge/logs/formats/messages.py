"""Chat messages of any provider: bare, under `messages`, or under `traj` as tau-bench saves them."""

import json
import re
from typing import Any

from victor_edge.files.tables import truth_of
from victor_edge.logs.content import WRONG_SHAPE, Record, cause_of, fields_of
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.messages import is_message, read_message
from victor_edge.logs.messages.parts import first_of
from victor_edge.logs.transcript import Transcript

_AGENT = "messages"
_CONVERSATION_IDS = [f"{name}{id}" for name in ("conversation", "thread", "chat", "session") for id in ("_id", "Id")]
_LIMIT = re.compile(r"limit|max_|cost|budget", re.I)


def recognises(record: Record) -> bool:
    return "messages" in record or "traj" in record or is_message(record) or bool(_other_list(record))


def read(record: Record, log: Conversations) -> None:
    messages = record.get("messages", record.get("traj"))
    if messages is None and is_message(record):
        id = first_of(record, *_CONVERSATION_IDS)
        _read_message(record, log.current(_AGENT) if id is None else log.conversation(_AGENT, str(id)))
        return
    messages = _other_list(record) if messages is None else messages
    if not isinstance(messages, list):
        raise ValueError("the messages are not a list")
    transcript = log.start(_AGENT, record.get("group") or record.get("id"))
    _describe(transcript, record)
    problems = []
    for number, message in enumerate([*messages, *_completion(record)], 1):
        try:
            _read_message(message, transcript)
        except (ValueError, *WRONG_SHAPE) as error:
            problems.append(f"message {number}: {cause_of(error)}")
    # One bad message or tool costs only itself.
    tools = record.get("tools") or record.get("functions") or []
    transcript.offer(json.loads(tools) if isinstance(tools, str) else tools)
    if problems:
        raise ValueError(problems[0])


def _read_message(message: Any, transcript: Transcript) -> None:
    """A call in a spelling that we do not know would vanish unnoticed, but its result gives it away."""
    strays = transcript.stray_results
    read_message(message, transcript)
    if transcript.stray_results > strays:
        raise ValueError("a tool's result answers no call that could be read")


def _completion(record: Record) -> list[Record]:
    """The answer, where a request was logged together with its response."""
    response = fields_of(record.get("response", record))
    if response.get("role") == "assistant":
        return [response]
    return [choice["message"] for choice in (response.get("choices") or [])[:1]]


def _other_list(record: Record) -> list[Any] | None:
    """Gemini's `contents`, a saved `history`, or the `input` and `output` of the Responses API."""
    lists = [record[key] for key in ("contents", "history", "input", "output") if isinstance(record.get(key), list)]
    messages = [message for items in lists for message in items]
    if not messages or not isinstance(messages[0], dict) or not is_message(messages[0]):
        return None
    return [record["input"], *messages] if isinstance(record.get("input"), str) else messages


def _describe(transcript: Transcript, record: Record) -> None:
    name = transcript.excerpts.name
    transcript.agent = name(record.get("agent")) or ("tau-bench" if "traj" in record else _AGENT)
    transcript.source = name(record.get("source"))
    transcript.task = name(record.get("task", record.get("task_id")))
    transcript.success = bool(truth_of(record["reward"])) if "reward" in record else truth_of(record.get("success"))
    transcript.hit_limit = is_limit(record.get("stop"))


def is_limit(exit_status: object) -> bool:
    return bool(_LIMIT.search(str(exit_status)))
