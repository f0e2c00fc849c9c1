"""Gemini CLI's `~/.gemini/tmp/*/chats/session-*`: one JSON document, or JSON Lines that build and revise it."""

import re
from collections.abc import Iterator
from typing import Any

from victor_edge.decisions.names import fold, resolve
from victor_edge.logs.content import Record, text_of
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.transcript import Transcript

_ATTACHED = "--- Content from referenced files ---"
_BAD_EXIT = re.compile(r"\nExit Code: -?[1-9]")


def recognises(record: Record) -> bool:
    return "projectHash" in record and "messages" in record


def starts_replay(record: Record) -> bool:
    return "projectHash" in record and "messages" not in record


class Replay:
    """Applies the lines as Gemini CLI does when it resumes a session."""

    def __init__(self) -> None:
        self._sessions: dict[object, tuple[Record, dict[object, Record]]] = {}
        self._messages: dict[object, Record] = {}

    def apply(self, record: Record) -> None:
        if "projectHash" in record:
            _, self._messages = self._sessions.setdefault(record.get("sessionId"), (record, {}))
        elif "$rewindTo" in record:
            while record["$rewindTo"] in self._messages:
                self._messages.popitem()
        elif "$patch" in record:
            self._patch(record["$patch"])
        elif "$set" not in record:
            if "type" not in record:
                raise ValueError("not a message")
            self._messages[record["id"]] = record
        elif "messages" in record["$set"]:
            messages = {message["id"]: message for message in record["$set"]["messages"]}
            self._messages.clear()
            self._messages.update(messages)

    def conversations(self) -> Iterator[Record]:
        return (header | {"messages": list(messages.values())} for header, messages in self._sessions.values())

    def _patch(self, patch: Record) -> None:
        for update in [patch, *patch.get("updates", [])]:
            message = self._messages.get(update.get("id"), {})
            message["content"] = update.get("content", message.get("content"))
            changes = {call["id"]: call for call in update.get("toolCalls", [])}
            for call in message.get("toolCalls") or []:
                call.update(changes.get(call.get("id"), {}))
        for id in patch.get("removeIds", []):
            self._messages.pop(id, None)


def read(record: Record, log: Conversations) -> None:
    transcript = log.start("gemini-cli", record.get("sessionId"))
    transcript.date(record.get("startTime"))
    for message in record["messages"]:
        kind, text = fold(message["type"]), _text(message.get("content"))
        if kind == "user":
            transcript.branches.origin = f"{message['id']} {message.get('timestamp')}" if "id" in message else ""
            transcript.user(_text(message.get("displayContent")) or text.partition(_ATTACHED)[0])
        elif kind == "error":
            transcript.fail(text)
        elif kind == "info" and text.startswith("Request cancelled"):
            transcript.interrupt()
        elif kind == "gemini":
            transcript.say(text)
            _read_calls(message.get("toolCalls") or [], transcript)
            transcript.spend(message.get("tokens"), ("input", "tool"), ("output", "thoughts"))
    # Last, so that a new type costs only its own messages.
    for message in record["messages"]:
        resolve("message type", message["type"], ("user", "gemini", "error", "info", "warning"))


def _text(content: Any) -> str:
    return text_of([content] if isinstance(content, dict) else content)


def _read_calls(calls: list[Record], transcript: Transcript) -> None:
    response = object()
    for call in calls:
        result = _result(call.get("result") or [])
        failed = call.get("status") in ("error", "cancelled") or bool(_BAD_EXIT.search(result))
        transcript.step(call["name"], call.get("args"), result, failed, response)


def _result(parts: Any) -> str:
    if not isinstance(parts, list):
        parts = [parts]
    answers = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
    return "\n".join(text_of(answer.get("error") or answer.get("output")) for answer in answers) or text_of(parts)
