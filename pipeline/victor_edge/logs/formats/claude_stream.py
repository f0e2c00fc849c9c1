"""What `claude -p --output-format stream-json` prints, and the Claude Agent SDK yields."""

from victor_edge.logs.content import Record
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.formats.claude_code import read_entry
from victor_edge.logs.formats.messages import is_limit
from victor_edge.logs.transcript import Transcript

_MARKS = ("parent_tool_use_id", "subtype", "uuid", "message")


def recognises(record: Record) -> bool:
    return "type" in record and "session_id" in record and any(mark in record for mark in _MARKS)


def read(record: Record, log: Conversations) -> None:
    transcript = log.conversation("claude-code", record["session_id"], record.get("parent_tool_use_id"))
    if record["type"] in ("user", "assistant"):
        if not transcript.branches.has(record.get("uuid")):
            transcript.branches.enter(record.get("uuid"), None)
            read_entry(record, transcript)
    elif record["type"] == "result":
        _read_result(record, transcript)
    elif record.get("subtype") == "init":
        transcript.offer(record.get("tools") or [])


def _read_result(record: Record, transcript: Transcript) -> None:
    """It repeats the last reply or error, if the stream held that."""
    if is_limit(record.get("subtype")):
        transcript.hit_limit = True
        transcript.interrupt()
    elif record.get("is_error") and not transcript.turn.errors:
        transcript.fail(record.get("result") or record.get("errors") or record.get("subtype"))
    elif not record.get("is_error") and not transcript.turn.reply:
        transcript.say(record.get("result"))
