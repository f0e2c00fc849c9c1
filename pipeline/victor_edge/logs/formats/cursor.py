"""Cursor's agent transcripts: Anthropic messages without ids or tool results."""

from victor_edge.logs.content import Record, between, text_of
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.messages import read_message

_HIDDEN_THINKING = "[REDACTED]"


def recognises(record: Record) -> bool:
    return ("role" in record and "message" in record) or record.get("type") == "turn_ended"


def read(record: Record, log: Conversations) -> None:
    transcript = log.current("cursor")
    if record.get("role") == "user":
        transcript.user(between(text_of(record["message"]["content"]), "<user_query>", "</user_query>"))
    elif "role" in record:
        content = record["message"]["content"]
        said = "\n".join(line for line in text_of(content).split("\n") if line.strip() != _HIDDEN_THINKING)
        others = [part for part in content if "text" not in part] if isinstance(content, list) else []
        read_message({"role": record["role"], "content": [said, *others]}, transcript)
    elif record.get("status") == "error" and record.get("error"):
        transcript.fail(record["error"])
    elif record.get("status") in ("error", "aborted"):
        transcript.interrupt()
