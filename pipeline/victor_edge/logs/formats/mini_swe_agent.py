"""mini-swe-agent's `.traj.json`. In version 1 a call is a fenced command, and its result comes as a user's message."""

import re

from victor_edge.decisions.names import resolve
from victor_edge.logs.content import Record, between, text_of
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.formats.messages import is_limit
from victor_edge.logs.messages import read_message

_FENCE = re.compile(r"```(?:bash|mswea_bash_command) *\n")
_RETURN_CODE = re.compile(r"<returncode>(-?\d{1,9})</returncode>")


def recognises(record: Record) -> bool:
    return str(record.get("trajectory_format")).startswith("mini-swe-agent")


def read(record: Record, log: Conversations) -> None:
    transcript = log.start("mini-swe-agent", record.get("instance_id"))
    transcript.task = transcript.id
    transcript.hit_limit = is_limit(record.get("info", {}).get("exit_status"))
    for message in record["messages"]:
        role = resolve("role", message["role"], ("system", "user", "assistant", "tool", "exit"))
        text = text_of(message.get("content"))
        if role == "user" and not transcript.turns:
            transcript.user(between(text, "<pr_description>", "</pr_description>"))
        elif role in ("user", "tool"):
            code = _RETURN_CODE.search(text, 0, 200)
            output = between(text, "<output>\n", "</output>")
            transcript.result(output, bool(code and int(code[1])), message.get("tool_call_id"))
            transcript.host(None)
        elif role == "assistant" and not message.get("tool_calls"):
            thought, *commands = _FENCE.split(text)
            transcript.say(thought.removeprefix("THOUGHT:"))
            if len(commands) == 1:
                transcript.call("bash", {"command": commands[0].partition("\n```")[0]})
        elif role == "assistant":
            read_message(message, transcript)
