"""Victor's `usage.jsonl`: the events of several sessions, interleaved. It holds no tool arguments."""

from victor_edge.logs.content import Record
from victor_edge.logs.conversations import Conversations


def recognises(record: Record) -> bool:
    return "event_type" in record and "data" in record


def read(record: Record, log: Conversations) -> None:
    transcript, data = log.conversation("victor", record.get("session_id")), record["data"]
    transcript.date(record.get("timestamp"))
    if record["event_type"] == "user_prompt":
        transcript.user(data["content"])
    elif record["event_type"] == "assistant_response":
        transcript.say(data["content"])
    elif record["event_type"] == "tool_result":
        result = data.get("error") or data.get("result") or ""
        transcript.step(data["tool_name"], None, result, not data.get("success", True))
