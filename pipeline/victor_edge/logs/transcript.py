"""A conversation, whatever wrote it: turns that each hold a user's request and the agent's steps."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

from victor_edge.decisions.catalog import MAX_TOOLS, Tool
from victor_edge.decisions.history import WINDOW, Step, StepsContext
from victor_edge.logs.excerpts import Excerpts, text_of

# Characters kept at each end.
_MESSAGE, _RESULT, _ARGUMENT = 600, 400, 200

# What hosts put into the user's mouth.
_REMINDER = re.compile(r"<(system-reminder|ide_opened_file|ide_selection)\b.*?(?:</\1>|\Z)", re.S)
_INJECTED = re.compile(
    r"<(?:local-command-|bash-(?:input|std)|task-notification|teammate-message|environment_context|user_instructions"
    r"|user_shell_command|subagent_notification|skill>)|# AGENTS\.md instructions|This session is being continued"
)
_COMMAND = ("<command-name>", "<command-message>")
_INTERRUPTION = ("[Request interrupted", "<turn_aborted>")
_CUT = r"\n[...]\n"
# For formats that do not flag a failure.
_FAILURE = re.compile(r"\s*(?:\{\s*\"error\": ?[\"{]|(?:\w*error|\w*exception|fatal):|traceback \(most recent)", re.I)


class Call(Step):
    """A step that calls a tool."""

    fingerprint: int | None = None
    """Equal for the very same call, taken before its arguments were cut. None where they were not logged whole."""


class Traffic(NamedTuple):
    """The length of a message before it was cut, from which its cost follows."""

    by_agent: bool
    characters: int
    tool: str | None = None


@dataclass
class Turn:
    request: str = ""
    """Empty where the user ran a command, or the log starts in mid-turn."""
    steps: list[Step] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Failures of the host or the model's provider, as opposed to those of tools."""
    interrupted: bool = False

    @property
    def reply(self) -> str | None:
        """What the agent said as it stopped of its own accord."""
        return self.steps[-1].text if self.steps and not self.steps[-1].tool and not self.interrupted else None

    @property
    def tools(self) -> list[str]:
        """The tool of each call."""
        return [step.tool for step in self.steps if step.tool]

    def history(self, index: int) -> StepsContext:
        """The steps up to `index`. They never reach back past the user's message, which starts the agent afresh."""
        return StepsContext(steps=self.steps[max(0, index + 1 - WINDOW) : index + 1])


@dataclass
class Transcript:
    """Readers fill it through its methods, which cut and redact whatever they are given."""

    excerpts: Excerpts
    agent: str
    id: str = ""
    source: str = ""
    task: str = ""
    success: bool | None = None
    hit_limit: bool = False
    offered: list[Tool] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    traffic: list[Traffic] = field(default_factory=list)
    size: int = 1
    """Grows with the memory that it holds."""
    _unanswered: dict[str, list[tuple[list[Step], int]]] = field(default_factory=dict)
    _speaking: bool = False

    @property
    def group(self) -> str:
        """The log's name for the conversation, or else a hash of its opening, which stays as the log grows."""
        opening = next((turn.request for turn in self.turns if turn.request), None)
        opening = opening or repr([step.text or step.arguments for turn in self.turns[:1] for step in turn.steps[:1]])
        return self.id or sha256(opening.encode()).hexdigest()[:16]

    def offer(self, tools: list[Any]) -> None:
        name = self.excerpts.name
        parsed = [Tool.model_validate(tool) for tool in tools[:MAX_TOOLS] if isinstance(tool, str) or _is_named(tool)]
        self.offered = [Tool(name=name(tool.name), description=name(tool.description)) for tool in parsed]
        self.size += len(parsed)

    def user(self, content: Any) -> None:
        text = _REMINDER.sub("", text_of(content)).strip()
        if not text or text.startswith(_COMMAND + _INTERRUPTION) or _INJECTED.match(text):
            return self.host(text)
        self.traffic.append(Traffic(False, len(text)))
        return self._begin(self.excerpts.text(text, _MESSAGE))

    def host(self, content: Any) -> None:
        """A message that is neither the user's nor the agent's."""
        self._speaking = False
        if (text := text_of(content)).startswith(_COMMAND):
            self._begin("")
        elif text.startswith(_INTERRUPTION):
            self._turn.interrupted = True
        if text:
            self.traffic.append(Traffic(False, len(text)))
            self.size += 1

    def fail(self, error: Any) -> None:
        self._turn.errors.append(self.excerpts.text(text_of(error), _RESULT))
        self._turn.interrupted, self._speaking = True, False
        self.size += 1

    def say(self, content: Any) -> None:
        if text := text_of(content).strip():
            self._add(Step(text=self.excerpts.text(text, _MESSAGE)))
            self.traffic.append(Traffic(True, len(text)))
            self._speaking = True

    def call(self, tool: Any, arguments: Any, call_id: Any = None) -> None:
        """Joins what the agent has just said, if anything."""
        if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
            with suppress(ValueError):
                arguments = json.loads(arguments)
        name, essence = self.excerpts.name(tool) or "?", _essence(arguments)
        self.traffic.append(Traffic(True, len(essence), name))
        call = Call(
            text=self._turn.steps[-1].text if self._speaking else None,
            tool=name,
            arguments=self.excerpts.json(arguments, _ARGUMENT),
            fingerprint=None if arguments is None or _CUT in essence else hash((name, essence)),
        )
        if self._speaking:
            self._turn.steps.pop()
        self._add(call)
        self._speaking = False
        self._unanswered.setdefault(str(call_id), []).append((self._turn.steps, len(self._turn.steps) - 1))

    def result(self, content: Any, is_error: Any = None, call_id: Any = None) -> None:
        """Answers the oldest open call with this id. A result whose call was not logged is dropped."""
        if waiting := self._unanswered.get(str(call_id)):
            steps, index = waiting.pop(0)
            text = text_of(content)
            self.traffic.append(Traffic(False, len(text)))
            failed = bool(_FAILURE.match(text, 0, 100) if is_error is None else is_error)
            update = {"result": self.excerpts.text(text, _RESULT), "is_error": failed or None}
            steps[index] = steps[index].model_copy(update=update)

    def step(self, tool: Any, arguments: Any, content: Any, is_error: Any = None) -> None:
        """A call logged together with its result, which is None if it never came."""
        self.call(tool, arguments, call_id := f"step {self.size}")
        if content is not None:
            self.result(content, is_error, call_id)

    @property
    def _turn(self) -> Turn:
        if not self.turns:
            self._begin("")
        return self.turns[-1]

    def _begin(self, request: str) -> None:
        self.turns.append(Turn(request))
        self._speaking = False
        self.size += 1

    def _add(self, step: Step) -> None:
        self._turn.steps.append(step)
        self._turn.interrupted = False
        self.size += 1


def _is_named(tool: Any) -> bool:
    """A provider's built-in tool may have a type alone."""
    return "name" in tool or "function" in tool


def _essence(arguments: Any) -> str:
    if not isinstance(arguments, dict):
        return repr(arguments)
    return repr(sorted(item for item in arguments.items() if item[0] not in ("description", "explanation")))
