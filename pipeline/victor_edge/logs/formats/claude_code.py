"""Claude Code's `~/.claude/projects/*/*.jsonl`: a tree of Anthropic messages, a block a line, among bookkeeping."""

import re

from victor_edge.logs.content import Record, text_of
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.messages import read_message
from victor_edge.logs.transcript import Transcript

_INPUT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_PREVIEW = re.compile(r"<persisted-output>.{0,2000}?\nPreview[^\n]*\n(.*)</persisted-output>", re.S)


def recognises(record: Record) -> bool:
    if "type" not in record:
        return False
    return "sessionId" in record or "leafUuid" in record or str(record["type"]).startswith("file-history-")


def read(record: Record, log: Conversations) -> None:
    kind, entry = record["type"], record.get("uuid")
    if entry is None and kind not in ("user", "assistant", "attachment"):
        return
    sub_agent = str(record.get("agentId")) if record.get("isSidechain") else None
    transcript = log.conversation("claude-code", record["sessionId"], sub_agent)
    parent = record.get("parentUuid") or record.get("logicalParentUuid")
    if transcript.branches.has(entry):
        return
    transcript.branches.enter(entry, parent, may_be_root=kind == "user" and "parentUuid" in record)
    transcript.branches.origin = f"{entry} {sub_agent}" if entry else ""
    transcript.date(record.get("timestamp"))
    if kind in ("user", "assistant"):
        read_entry(record, transcript)
    elif kind == "attachment" and _is_typed_in_mid_turn(record["attachment"]):
        transcript.user(record["attachment"]["prompt"])


def read_entry(record: Record, transcript: Transcript) -> None:
    """An entry of the user's or the assistant's, from a session file or a stream."""
    message = record["message"]
    content = message["content"]
    if record.get("isApiErrorMessage") or record.get("error"):
        transcript.fail(content)
    elif record["type"] == "assistant" and message.get("model") != "<synthetic>":
        read_message({"role": "assistant", "content": content}, transcript, message.get("id"))
        transcript.spend(message.get("usage"), _INPUT_TOKENS, ("output_tokens",), message.get("id"))
    elif record["type"] == "assistant" or _is_the_hosts(record):
        transcript.host(content)
    else:
        parts = [_with_preview(part) for part in content] if isinstance(content, list) else content
        read_message({"role": "user", "content": parts}, transcript)


def _is_the_hosts(entry: Record) -> bool:
    flagged = entry.get("isMeta") or entry.get("isCompactSummary") or entry.get("isSynthetic")
    origin = entry.get("origin")
    return bool(flagged) or (isinstance(origin, dict) and origin.get("kind") in ("task-notification", "peer"))


def _is_typed_in_mid_turn(attachment: Record) -> bool:
    is_prompt = attachment.get("type") == "queued_command" and attachment.get("commandMode", "prompt") == "prompt"
    return is_prompt and not _is_the_hosts(attachment)


def _with_preview(part: Record) -> Record:
    """A long result is saved to a file whose name differs with each call, which would hide that it repeats."""
    preview = part.get("type") == "tool_result" and _PREVIEW.match(text_of(part.get("content")))
    return part | {"content": preview[1].strip()} if preview else part
