"""Short ways to write OpenAI chat messages."""

import json


def user(text):
    return [{"role": "user", "content": text}]


def says(text):
    return [{"role": "assistant", "content": text}]


def runs(command, result="ok", failed=False, tool="bash"):
    call = {"id": "c", "type": "function", "function": {"name": tool, "arguments": json.dumps({"command": command})}}
    answer = {"role": "tool", "tool_call_id": "c", "content": result, "is_error": failed}
    return [{"role": "assistant", "content": None, "tool_calls": [call]}, answer]


def fails(command, error):
    return runs(command, error, failed=True)
