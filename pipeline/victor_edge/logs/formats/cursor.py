"""Cursor's agent transcripts: Anthropic messages without ids or tool results."""

from victor_edge.logs.content import between, text_of
from victor_edge.logs.conversations import Conversations, Record
from victor_edge.logs.messages import read_message


def recognises(record: Record) -> bool:
    return ("role" in record and "message" in record) or record.get("type") == "turn_ended"


def read(record: Record, log: Conversations) -> None:
    if record.get("role") == "user":
        log.current("cursor").user(between(text_of(record["message"]["content"]), "<user_query>", "</user_query>"))
    elif "role" in record:
        read_message(record["message"] | {"role": record["role"]}, log.current("cursor"))
