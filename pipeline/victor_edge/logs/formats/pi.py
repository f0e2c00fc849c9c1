"""pi's session files: a `session` line, then entries. From version 2 on each names its parent."""

from victor_edge.logs.content import Record
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.messages import read_message
from victor_edge.logs.transcript import Transcript

_BOOKKEEPING = ("session", "model_change", "thinking_level_change", "branch_summary")


def recognises(record: Record) -> bool:
    kind = record.get("type")
    is_entry = (kind == "message" and "message" in record) or (kind == "compaction" and "summary" in record)
    return is_entry or kind in _BOOKKEEPING or (kind is not None and "parentId" in record)


def read(record: Record, log: Conversations) -> None:
    if record["type"] == "session":
        log.start("pi", record.get("id")).date(record.get("timestamp"))
        return
    transcript, entry = log.current("pi"), record.get("id")
    transcript.branches.enter(entry, record.get("parentId"), may_be_root="parentId" in record)
    if "message" in record:
        transcript.branches.origin = f"{entry} {record['timestamp']}" if "timestamp" in record else ""
        _read_message(record["message"], transcript)


def _read_message(message: Record, transcript: Transcript) -> None:
    if message["role"] == "user":
        transcript.user(message["content"])
    elif message["role"] == "toolResult":
        transcript.result(message["content"], message.get("isError"), message.get("toolCallId"))
    elif message["role"] == "assistant":
        read_message(message, transcript)
        transcript.spend(message.get("usage"), ("input", "cacheRead", "cacheWrite"), ("output",))
        if message.get("stopReason") == "aborted":
            transcript.interrupt()
        elif message.get("errorMessage"):
            transcript.fail(message["errorMessage"])
