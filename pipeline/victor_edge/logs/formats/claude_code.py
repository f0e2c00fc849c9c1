"""Claude Code's `~/.claude/projects/*/*.jsonl`: Anthropic messages, a block a line, among much bookkeeping."""

from victor_edge.logs.conversations import Conversations, Record
from victor_edge.logs.messages import read_message


def recognises(record: Record) -> bool:
    return "type" in record and ("sessionId" in record or "leafUuid" in record or "snapshot" in record)


def read(record: Record, log: Conversations) -> None:
    if record["type"] not in ("user", "assistant"):
        return
    sub_agent = str(record.get("agentId")) if record.get("isSidechain") else None
    transcript = log.conversation("claude-code", record["sessionId"], sub_agent)
    message = record["message"]
    if record.get("isApiErrorMessage"):
        transcript.fail(message["content"])
    elif record.get("isMeta") or record.get("isCompactSummary") or message.get("model") == "<synthetic>":
        transcript.host(message["content"])
    else:
        read_message({"role": record["type"], "content": message["content"]}, transcript)
