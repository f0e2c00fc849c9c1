"""Codex's `~/.codex/sessions/**/rollout-*.jsonl`: Responses API items. Its events only repeat them."""

import re

from victor_edge.logs.content import text_of
from victor_edge.logs.conversations import Conversations, Record
from victor_edge.logs.messages import read_message

_EXIT_CODE = re.compile(
    r'^(?:Process exited with code|Exit code:) (-?\d{1,9})$|"metadata": ?\{"exit_code": ?(-?\d{1,9})', re.M
)


def recognises(record: Record) -> bool:
    return "type" in record and "payload" in record


def read(record: Record, log: Conversations) -> None:
    payload = record["payload"]
    if record["type"] == "session_meta":
        log.start("codex", payload.get("id"))
    elif record["type"] == "event_msg" and payload.get("type") == "error":
        log.current("codex").fail(payload["message"])
    elif record["type"] == "response_item" and "output" in payload:
        output = text_of(payload["output"])
        code = _EXIT_CODE.search(output[:200]) or _EXIT_CODE.search(output[-100:])
        log.current("codex").result(output, code and int(code[1] or code[2]) != 0, payload.get("call_id"))
    elif record["type"] == "response_item":
        read_message(payload, log.current("codex"))
