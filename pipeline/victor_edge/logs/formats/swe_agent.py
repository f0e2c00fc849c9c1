"""SWE-agent's `.traj`: a `trajectory` of commands, and a `history` that holds the task."""

from victor_edge.logs.content import Record, between, text_of
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.formats.messages import is_limit


def recognises(record: Record) -> bool:
    return "trajectory" in record and "history" in record


def read(record: Record, log: Conversations) -> None:
    transcript = log.start("swe-agent")
    transcript.hit_limit = is_limit(record.get("info", {}).get("exit_status"))
    prompts = (entry["content"] for entry in record["history"] if entry["role"] == "user" and not entry.get("is_demo"))
    task = between(text_of(next(prompts, "")), "ISSUE:", "INSTRUCTIONS:")
    transcript.user(between(task, "<pr_description>", "</pr_description>"))
    for step in record["trajectory"]:
        transcript.say(step.get("thought"))
        if command := step["action"].split(maxsplit=1):
            transcript.step(command[0], "".join(command[1:]).strip(), step.get("observation"))
