"""What `opencode export` prints: messages made of parts."""

from victor_edge.logs.conversations import Conversations, Record


def recognises(record: Record) -> bool:
    return "info" in record and any("parts" in message for message in record.get("messages", [])[:1])


def read(record: Record, log: Conversations) -> None:
    transcript = log.start("opencode", record["info"].get("id"))
    for message in record["messages"]:
        texts = [part for part in message["parts"] if part["type"] == "text" and not part.get("synthetic")]
        (transcript.user if message["info"]["role"] == "user" else transcript.say)(texts)
        for part in message["parts"]:
            if part["type"] == "tool":
                state = part["state"]
                failed = state["status"] == "error" or (state.get("metadata") or {}).get("exit")
                transcript.step(part["tool"], state.get("input"), state.get("error", state.get("output")), bool(failed))
        if error := message["info"].get("error"):
            transcript.fail((error.get("data") or {}).get("message") or error)
