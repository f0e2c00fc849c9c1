"""pi's session files: a `session` line, then entries that name their parent."""

from victor_edge.logs.conversations import Conversations, Record


def recognises(record: Record) -> bool:
    return record.get("type") == "session" or ("type" in record and "parentId" in record)


def read(record: Record, log: Conversations) -> None:
    if record["type"] == "session":
        log.start("pi", record.get("id"))
    if record["type"] != "message":
        return
    transcript, message = log.current("pi"), record["message"]
    if message["role"] == "user":
        transcript.user(message["content"])
    elif message["role"] == "toolResult":
        transcript.result(message["content"], message.get("isError"), message.get("toolCallId"))
    elif message["role"] == "assistant":
        transcript.say(message["content"])
        for part in message["content"]:
            if part["type"] == "toolCall":
                transcript.call(part["name"], part.get("arguments"), part.get("id"))
        if message.get("errorMessage"):
            transcript.fail(message["errorMessage"])
