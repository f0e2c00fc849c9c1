"""What `opencode export` prints. Version 1 keeps a message's facts under `info`; version 2 has no such wrapper."""

from itertools import groupby

from victor_edge.logs.content import Record, fields_of, text_of
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.messages import is_message
from victor_edge.logs.transcript import Transcript


def recognises(record: Record) -> bool:
    if "info" not in record or not isinstance(record.get("messages"), list):
        return False
    return any("info" in message or "time" in message or not is_message(message) for message in record["messages"][:1])


def read(record: Record, log: Conversations) -> None:
    transcript = log.start("opencode", record["info"].get("id"))
    for message in record["messages"]:
        info = message.get("info", message)
        role = info.get("role") or info["type"]
        parts = [part for part in message.get("parts", message.get("content", [])) if not _is_the_hosts(part)]
        created = fields_of(info.get("time")).get("created")
        transcript.date(created)
        if role == "user":
            # A fork gives its copies new ids, but keeps their times.
            transcript.branches.origin = str(created or "")
            transcript.user(message.get("text", parts))
        elif role == "assistant" and not info.get("summary"):
            _read_response(info, parts, transcript)
        else:
            transcript.host(message.get("text", parts))


def _is_the_hosts(part: Record) -> bool:
    return bool(part.get("synthetic") or part.get("ignored"))


def _read_response(info: Record, parts: list[Record], transcript: Transcript) -> None:
    response = object()
    shown = (part for part in parts if part["type"] in ("text", "tool"))
    for kind, alike in groupby(shown, lambda part: part["type"]):
        if kind == "text":
            transcript.say(list(alike))
            continue
        for part in alike:
            state = part["state"]
            failed = state["status"] == "error" or fields_of(state.get("metadata")).get("exit")
            result = _message_of(state["error"]) if "error" in state else state.get("output", state.get("content"))
            transcript.step(part.get("tool") or part["name"], state.get("input"), result, bool(failed), response)
    tokens = fields_of(info.get("tokens"))
    transcript.spend(tokens | fields_of(tokens.get("cache")), ("input", "read", "write"), ("output", "reasoning"))
    error = info.get("error")
    if error and "abort" in str(error.get("name") or error.get("type")).lower():
        transcript.interrupt()
    elif error:
        transcript.fail(_message_of(error))


def _message_of(error: object) -> str:
    details = fields_of(error)
    return text_of(fields_of(details.get("data")).get("message") or details.get("message") or error)
