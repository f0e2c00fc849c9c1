"""OpenHands 1 and its SDK: events that name their `kind`, a file each under `events/`, or in a list."""

from victor_edge.logs.content import Record, fields_of
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.transcript import Transcript


def recognises(record: Record) -> bool:
    return _is_event(record) or any(map(_is_event, _history(record)[:1]))


def read(record: Record, log: Conversations) -> None:
    if not _is_event(record):
        transcript = log.start("openhands", record.get("instance_id"))
        transcript.task = transcript.id
    for event in [record] if _is_event(record) else _history(record):
        _read_event(event, log)


def _is_event(record: object) -> bool:
    return isinstance(record, dict) and "kind" in record and "source" in record


def _history(record: Record) -> list[Record]:
    """A benchmark saves the events of each run as one record."""
    return record["history"] if isinstance(record.get("history"), list) else []


def _read_event(event: Record, log: Conversations) -> None:
    kind = event["kind"]
    transcript = log.current("openhands")
    if kind == "SystemPromptEvent" and transcript.turns:
        transcript = log.start("openhands")
    if log.file.parent.name == "events":
        transcript.id = transcript.id or transcript.excerpts.name(log.file.resolve().parent.parent.name)
    transcript.branches.enter(event.get("id"), event.get("parent_id"), may_be_root=False)
    transcript.branches.origin = f"{event['id']} {event.get('timestamp')}" if "id" in event else ""
    transcript.date(event.get("timestamp"))
    if kind == "MessageEvent":
        read_text = {"user": transcript.user, "agent": transcript.say}.get(event["source"], transcript.host)
        read_text(event["llm_message"]["content"])
    elif kind == "ActionEvent":
        _read_action(event, transcript)
    elif "tool_call_id" in event:
        _read_observation(event, transcript)
    elif kind == "ConversationErrorEvent":
        transcript.hit_limit |= event.get("code") == "MaxIterationsReached"
        transcript.fail(event.get("detail") or event.get("code"))
    elif kind in ("PauseEvent", "InterruptEvent") and not transcript.turn.reply:
        transcript.interrupt()


def _read_action(event: Record, transcript: Transcript) -> None:
    action = {key: value for key, value in fields_of(event.get("action")).items() if key != "kind"}
    if event["tool_name"] == "finish":
        transcript.say(action.get("message") or event.get("thought"))
        return
    transcript.say(event.get("thought"))
    # The action lacks the summary and risk that the model adds to each call. It is absent if the call was invalid.
    arguments = action or fields_of(event.get("tool_call")).get("arguments")
    transcript.call(event["tool_name"], arguments, event.get("tool_call_id"), event.get("llm_response_id"))


def _read_observation(event: Record, transcript: Transcript) -> None:
    if "observation" not in event:
        refusal = f"The user rejected the call: {event.get('rejection_reason')}"
        transcript.result(event.get("error", refusal), True, event["tool_call_id"])
        return
    observation = event["observation"]
    # -1 stands for a command that is still running.
    failed = observation.get("is_error") or observation.get("exit_code") not in (None, 0, -1)
    transcript.result(observation.get("content", observation.get("output", observation)), failed, event["tool_call_id"])
