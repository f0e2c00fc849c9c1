"""The Agent Trajectory Interchange Format, which Harbor writes: steps that hold their calls and results."""

from victor_edge.decisions.names import resolve
from victor_edge.logs.content import Record, fields_of
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.transcript import Transcript


def recognises(record: Record) -> bool:
    return "steps" in record and str(record.get("schema_version")).startswith("ATIF")


def read(record: Record, log: Conversations) -> None:
    transcript = log.start("atif", record.get("session_id"))
    agent = fields_of(record.get("agent"))
    transcript.agent = transcript.excerpts.name(agent.get("name")) or "atif"
    transcript.offer(agent.get("tool_definitions") or [])
    for step in record["steps"]:
        transcript.date(step.get("timestamp"))
        source = resolve("source", step["source"], ("system", "user", "agent"))
        if step.get("is_copied_context") or source == "system":
            transcript.host(step.get("message"))
        elif source == "user":
            transcript.user(step["message"])
        else:
            _read_agent(step, transcript)
    for sub_agent in record.get("subagent_trajectories") or []:
        read({"session_id": record.get("session_id")} | sub_agent, log)


def _read_agent(step: Record, transcript: Transcript) -> None:
    transcript.say(step.get("message"))
    calls = step.get("tool_calls") or []
    response = object()  # Marks the calls as made side by side.
    for call in calls:
        transcript.call(call["function_name"], call.get("arguments"), call.get("tool_call_id"), response)
    results = fields_of(step.get("observation")).get("results") or []
    # Results need not name their call. One screen may answer several commands, and then belongs to the last.
    in_order = [call.get("tool_call_id") for call in calls[-len(results) :]]
    for place, result in enumerate(results):
        call_id = result.get("source_call_id") or (in_order[place] if place < len(in_order) else "")
        transcript.result(result.get("content"), fields_of(result.get("extra")).get("is_error"), call_id)
    transcript.spend(step.get("metrics"), ("prompt_tokens",), ("completion_tokens",))
    if not calls:
        transcript.host(None)  # Keeps what was said from joining the next step's call.
