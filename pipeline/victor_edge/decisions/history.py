"""An agent's last steps."""

import json
import re
from typing import Annotated, Any

from pydantic import BeforeValidator, field_validator, model_validator

from victor_edge.decisions.base import Context
from victor_edge.decisions.names import fold, refuse_misspelt
from victor_edge.decisions.text import ends

WINDOW = 20
"""How many of the last steps are read."""

COMPARED_CHARS = 400
_MAIN = re.compile("command|cmd|path", re.IGNORECASE)
# Arguments that describe or tune a call without changing what it does.
_ASIDE = re.compile(r"description|explanation|task_progress|timeout|yield_time|max_\w*tokens|workdir|replace_all")
_NOTHING = re.compile(
    r"\b(?:no|0|zero) (?:\w+ ){0,3}(?:results?|match(?:es)?|hits|rows|items|found)\b|not found|not match|nothing|\[\]"
)
_BRIEF_RESULT = 200
_ALIVE = re.compile(
    r"(?<!not )(?<!no longer )(?<!\b0 )\b(?:running|pending|queued|in.progress|processing|waiting|building|starting"
    r"|provisioning|deploying|not ready|not yet|still)\b"
)
# What other formats call a step's parts. Ignoring such a key would leave the step empty, which reads as stalling.
_OTHER_NAMES = {
    "tool": {"name", "tool_name", "function", "action", "tool_call", "tool_calls", "call"},
    "arguments": {"args", "input", "params", "parameters", "tool_input", "tool_args", "kwargs", "command"},
    "result": {"output", "observation", "response", "tool_result", "tool_output", "stdout", "results"},
    "text": {"content", "message", "parts"},
}


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)


class Step(Context):
    text: str | None = None
    tool: str | None = None
    arguments: Any = None
    result: Annotated[str | None, BeforeValidator(lambda value: None if value is None else _as_text(value))] = None
    is_error: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_a_step(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.keys() <= _STEP_KEYS:
            return given
        step = {fold(key): value for key, value in given.items()}
        expected = "a step has the keys text, tool, arguments, result and is_error"
        if "role" in step and "tool" not in step and "text" not in step:
            raise ValueError(f"this is a chat message; {expected}. `Guard` reads messages")
        for key, names in _OTHER_NAMES.items():
            misnamed = sorted(names & step.keys())
            if misnamed and key not in step:
                raise ValueError(f"{misnamed[0]!r} should be {key!r}; {expected}")
        if not step.keys() & _STEP_KEYS:
            raise ValueError(expected)
        refuse_misspelt(step, _STEP_KEYS)
        return step

    def argument_text(self) -> str:
        """The values that say what the call does, commands and paths first, whatever the order of the keys."""
        if not isinstance(self.arguments, dict):
            return _as_text(self.arguments or "")
        keys = sorted(self.arguments, key=lambda key: (not _MAIN.search(str(key)), str(key)))
        values = [_as_text(self.arguments[key]) for key in keys if not _ASIDE.match(str(key))]
        return " ".join(ends(value, COMPARED_CHARS, COMPARED_CHARS) for value in values)

    def changed_arguments(self, earlier: "Step") -> list[str]:
        """Their names, in plain words."""
        if not (isinstance(self.arguments, dict) and isinstance(earlier.arguments, dict)):
            return []
        keys = [str(key) for key, value in self.arguments.items() if earlier.arguments.get(key) != value]
        return [key.replace("_", " ") for key in sorted(keys) if not _ASIDE.match(key)]

    def found_nothing(self) -> bool:
        result = self.result or ""
        return len(result) <= _BRIEF_RESULT and bool(_NOTHING.search(result.lower()))

    def shows_live_job(self) -> bool:
        """By its words alone, and in English. The model knows more ways to say so."""
        return bool(_ALIVE.search(ends(self.result or "", 250, 100).lower()))

    def purpose(self) -> str:
        """What the agent said about the step."""
        described = self.arguments.get("description") if isinstance(self.arguments, dict) else None
        return " ".join(part for part in (self.text, described) if isinstance(part, str))


_STEP_KEYS = frozenset(Step.model_fields)


class StepsContext(Context):
    steps: list[Step]

    @field_validator("steps", mode="before")
    @classmethod
    def _recent(cls, steps: object) -> object:
        if isinstance(steps, str):
            return [{"text": steps}]
        return steps[-WINDOW:] if isinstance(steps, list | tuple) else steps
