"""pydantic-ai's `ModelRequest` and `ModelResponse`, whose parts each name their kind."""

from victor_edge.logs.content import Record, fields_of
from victor_edge.logs.transcript import Transcript


def is_message(record: Record) -> bool:
    return record.get("kind") in ("request", "response") and "parts" in record


def prompts_in(message: Record) -> list[str]:
    """The texts that a request sends in the user's role."""
    prompts = []
    for part in map(fields_of, message["parts"]):
        if part.get("part_kind") == "user-prompt":
            items = [part["content"]] if isinstance(part["content"], str) else part["content"]
            prompts += [item if isinstance(item, str) else fields_of(item).get("content") for item in items]
    return [prompt for prompt in prompts if isinstance(prompt, str)]


def read(message: Record, transcript: Transcript) -> None:
    response = object()
    if message["kind"] == "response":
        transcript.respond()
    for part in map(fields_of, message["parts"]):
        kind, call_id = part.get("part_kind"), part.get("tool_call_id")
        if kind == "text":
            transcript.say(part["content"])
        elif kind in ("tool-call", "builtin-tool-call"):
            transcript.call(part["tool_name"], part.get("args"), call_id, response)
        elif kind in ("tool-return", "builtin-tool-return"):
            transcript.result(part.get("content"), part.get("outcome", "success") != "success" or None, call_id)
        elif kind == "retry-prompt" and part.get("tool_name"):
            transcript.result(part["content"], True, call_id)
        elif kind in ("retry-prompt", "retry-feedback", "system-prompt"):
            transcript.host(part.get("content"))
    if message["kind"] == "request":
        transcript.user(prompts_in(message))
    transcript.date(message.get("timestamp"))
    transcript.spend(fields_of(message.get("usage")), ("input_tokens",), ("output_tokens",))
    if message.get("state") == "interrupted":
        transcript.interrupt()
