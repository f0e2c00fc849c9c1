"""Codex's `~/.codex/sessions/**/rollout-*.jsonl`: Responses API items, and events that mostly repeat them."""

import re

from victor_edge.logs.content import Record, fields_of, result_text, texts_in
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.injected import is_injected
from victor_edge.logs.messages import read_message
from victor_edge.logs.transcript import Transcript

_EXIT_CODE = re.compile(r'(?:^Process exited with code |^Exit code: |"exit_code": ?)(-?\d{1,9})\b', re.M)
# An editor or the app puts what is open or attached before this heading.
_REQUEST = re.compile(r"^## My request(?: for Codex)?:", re.M)
# Codex sends each piece of its own context as one part, wrapped in a tag such as <skill_list>.
_CONTEXT = re.compile(r"\s*<([a-z]+[_-][\w-]+)[ >].*</\1>\s*|</?image\b[^>]*>", re.S)
_SCRIPT_CALL = re.compile(r"\btools\.(\w+)\(")


def recognises(record: Record) -> bool:
    return "type" in record and "payload" in record


def read(record: Record, log: Conversations) -> None:
    if record["type"] == "session_meta":
        _read_header(record["payload"], log)
    elif record["type"] == "event_msg":
        _read_event(record["payload"], log.current("codex"))
    elif record["type"] == "response_item":
        _read_item(record["payload"], log.current("codex"))
    log.current("codex").date(record.get("timestamp"))


def _read_header(header: Record, log: Conversations) -> None:
    """A fork starts with its own header, then copies its parent's lines, header included."""
    transcript = log.current("codex")
    id, parent = (transcript.excerpts.name(header.get(key)) for key in ("id", "forked_from_id"))
    if transcript.family and not transcript.turns:
        transcript.family = parent or id
    elif not id or id not in (transcript.id, transcript.family):
        log.start("codex", header.get("id")).family = parent


def _read_event(event: Record, transcript: Transcript) -> None:
    kind = event.get("type")
    if kind == "error":
        transcript.fail(event["message"])
    elif kind in ("task_complete", "turn_complete") and event.get("error"):
        error = fields_of(event["error"]).get("message") or event["error"]
        if error not in transcript.turn.errors[-1:]:
            transcript.fail(error)
    elif kind == "turn_aborted":
        transcript.interrupt()
    elif kind == "thread_rolled_back":
        transcript.branches.undo(event["num_turns"])
    elif kind == "token_count" and event.get("info"):
        usage, total = event["info"].get("last_token_usage"), event["info"].get("total_token_usage")
        transcript.spend(usage, ("input_tokens",), ("output_tokens",), response=total)


def _read_item(item: Record, transcript: Transcript) -> None:
    if item.get("role") == "user":
        family = transcript.family or transcript.id
        transcript.branches.origin = f"{family} {len(transcript.turns)}" if family else ""
        _read_user(item["content"], transcript)
    elif item.get("type") in ("function_call_output", "custom_tool_call_output"):
        output = result_text(item["output"])
        transcript.result(output, _has_failed(output), item.get("call_id"))
    elif item.get("type") == "custom_tool_call" and item["name"] == "exec":
        # In code mode the model writes a script that calls the real tools.
        tools = set(_SCRIPT_CALL.findall(item["input"]))
        transcript.call(tools.pop() if len(tools) == 1 else "exec", item["input"], item.get("call_id"))
    else:
        read_message(item, transcript)


def _read_user(content: object, transcript: Transcript) -> None:
    typed = []
    for text in texts_in(content):
        if is_injected(text) or _CONTEXT.fullmatch(text):
            transcript.host(text)
        else:
            typed.append(_REQUEST.split(text)[-1])
    transcript.user(typed)


def _has_failed(output: str) -> bool | None:
    if output.startswith(("Script failed", "apply_patch verification failed")):
        return True
    code = _EXIT_CODE.search(output[:200]) or _EXIT_CODE.search(output[-100:])
    return int(code[1]) != 0 if code else None
