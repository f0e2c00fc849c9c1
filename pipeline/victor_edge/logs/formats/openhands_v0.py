"""The trajectories of OpenHands before version 1: actions, and observations that name their cause."""

from victor_edge.logs.content import Record
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.transcript import Transcript

_BOOKKEEPING = ("change_agent_state", "recall", "condensation", "null")


def recognises(record: Record) -> bool:
    return "source" in record and ("action" in record or "observation" in record)


def read(record: Record, log: Conversations) -> None:
    transcript = log.start("openhands") if record.get("id") == 0 else log.current("openhands")
    transcript.date(record.get("timestamp"))
    if "action" in record:
        _read_action(record, transcript)
    else:
        extras = record.get("extras") or {}
        # -1 stands for a command that is still running.
        code = (extras.get("metadata") or extras).get("exit_code", 0)
        failed = record["observation"] == "error" or code not in (0, -1) or record["content"].startswith("ERROR:")
        transcript.result(record["content"], failed, record.get("cause", "none"))


def _read_action(record: Record, transcript: Transcript) -> None:
    action, arguments = record["action"], dict(record.get("args") or {})
    if action == "system":
        transcript.offer(arguments.get("tools") or [])
    elif action == "message":
        (transcript.user if record["source"] == "user" else transcript.say)(arguments["content"])
    elif action == "finish":
        transcript.say(arguments.get("final_thought") or arguments.get("thought") or record.get("message"))
    elif action not in _BOOKKEEPING:
        transcript.say(arguments.pop("thought", None))
        tool, given = _as_called(record.get("tool_call_metadata") or {}) or (action, arguments)
        transcript.call(tool, given, record["id"])


def _as_called(metadata: Record) -> tuple[str, object] | None:
    """The call as the model wrote it, before OpenHands turned it into an action."""
    for choice in metadata.get("model_response", {}).get("choices", []):
        for call in choice["message"].get("tool_calls") or []:
            if call["id"] == metadata["tool_call_id"]:
                return call["function"]["name"], call["function"]["arguments"]
    return None
