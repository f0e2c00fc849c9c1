"""Gemini CLI's `~/.gemini/tmp/*/chats/session-*.json`: each call is saved with its result."""

from victor_edge.logs.content import text_of
from victor_edge.logs.conversations import Conversations, Record

_ATTACHED = "--- Content from referenced files ---"


def recognises(record: Record) -> bool:
    return "projectHash" in record and "messages" in record


def read(record: Record, log: Conversations) -> None:
    transcript = log.start("gemini-cli", record.get("sessionId"))
    for message in record["messages"]:
        if message["type"] == "user":
            transcript.user(text_of(message["content"]).partition(_ATTACHED)[0])
        elif message["type"] == "error":
            transcript.fail(message["content"])
        elif message["type"] == "gemini":
            transcript.say(message.get("content"))
            for call in message.get("toolCalls") or []:
                result = _result(call)
                failed = call.get("status") in ("error", "cancelled") or "\nExit Code: " in result.replace(": 0", "")
                transcript.step(call["name"], call.get("args"), result, failed)


def _result(call: Record) -> str:
    responses = [
        part["functionResponse"]["response"] for part in call.get("result") or [] if "functionResponse" in part
    ]
    return "\n".join(text_of(response.get("error") or response.get("output")) for response in responses)
