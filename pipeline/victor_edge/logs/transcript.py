"""A conversation, whatever wrote it: turns that each hold a user's request and the agent's steps."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from victor_edge.decisions.catalog import MAX_TOOLS, Tool, read_tools
from victor_edge.decisions.history import Step
from victor_edge.logs.branches import Branches
from victor_edge.logs.content import result_text, text_of, texts_in
from victor_edge.logs.excerpts import Excerpts
from victor_edge.logs.injected import COMMANDS, INTERRUPTIONS, NOTICE, is_injected, without_reminders
from victor_edge.logs.turn import Call, Notice, Turn

# Characters kept at each end.
_MESSAGE, _RESULT, _ARGUMENT = 600, 400, 200
# Copying it skips the check for misspelt keys, which is slow.
_BLANK_CALL = Call.model_construct()
_CUT = r"\n[...]\n"
# For formats that do not flag a failure.
_FAILURE = re.compile(r"\s*(?:\{\s*\"error\": ?[\"{]|(?:\w*error|\w*exception|fatal):|traceback \(most recent)", re.I)


class Traffic(NamedTuple):
    """The length of a message before it was cut, from which its cost follows."""

    by_agent: bool
    characters: int
    tool: str | None = None


@dataclass
class Transcript:
    """Readers fill it through its methods, which cut and redact whatever they are given."""

    excerpts: Excerpts
    agent: str
    id: str = ""
    family: str = ""
    """The id of the conversation that this one was forked from, if any."""
    file: Path | None = None
    started: datetime | None = None
    source: str = ""
    task: str = ""
    success: bool | None = None
    hit_limit: bool = False
    offered: list[Tool] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    inherited: list[Turn] = field(default_factory=list)
    """Turns that a fork or a resumed session copied from a conversation that was read earlier."""
    traffic: list[Traffic] = field(default_factory=list)
    stray_results: int = 0
    """How many results answered no call."""
    size: int = 1
    """Grows with the memory that it holds."""
    branches: Branches = field(default_factory=Branches)
    _unanswered: dict[str, list[tuple[list[Step], int]]] = field(default_factory=dict)
    _speaking: bool = False
    _batch: int = 0
    _response: object = None
    _spent: tuple[object, int, int] = (None, 0, 0)

    @property
    def group(self) -> str:
        """The log's name for the conversation, or else a hash of its opening, which stays as the log grows."""
        if self.family or self.id:
            return self.family or self.id
        turns = self.inherited + self.turns
        opening = next((turn.request for turn in turns if turn.request), None)
        opening = opening or repr([step.text or step.arguments for turn in turns[:1] for step in turn.steps[:1]])
        return sha256(opening.encode()).hexdigest()[:16]

    @property
    def turn(self) -> Turn:
        """The turn that is being written."""
        if not self.turns:
            self.begin("")
        return self.turns[-1]

    def offer(self, tools: list[Any]) -> None:
        name = self.excerpts.name
        parsed = read_tools(tools)[:MAX_TOOLS]
        self.offered = [Tool(name=name(tool.name), description=name(tool.description)) for tool in parsed]
        self.size += len(parsed)

    def date(self, timestamp: object) -> None:
        """Takes the first valid time, in ISO form or in milliseconds, for the conversation's start."""
        if self.started or not timestamp:
            return
        with suppress(ValueError, OverflowError, OSError):
            if isinstance(timestamp, int | float):
                self.started = datetime.fromtimestamp(timestamp / 1000, UTC)
            else:
                self.started = datetime.fromisoformat(str(timestamp)).astimezone(UTC)

    def spend(self, usage: Any, inputs: tuple[str, ...], outputs: tuple[str, ...], response: object = None) -> None:
        """Adds the token counts under these keys. A later count for the same `response` replaces the earlier."""
        if not isinstance(usage, dict) or not self.turns:
            return
        read = sum([usage[key] for key in inputs if type(usage.get(key)) is int])
        written = sum([usage[key] for key in outputs if type(usage.get(key)) is int])
        _, read_before, written_before = self._spent if response and response == self._spent[0] else (None, 0, 0)
        self.turns[-1].input_tokens += read - read_before
        self.turns[-1].output_tokens += written - written_before
        self._spent = (response, read, written)

    def begin(self, request: str) -> None:
        """Starts a turn. The request is cut and redacted already."""
        turn = Turn(request)
        self.branches.attach(turn)
        self.turns.append(turn)
        self._speaking = False
        self.size += 1

    def user(self, content: Any) -> None:
        """A message in the user's role. What the user typed in it begins a turn."""
        self._speaking = False
        typed = []
        for text in texts_in(content):
            if is_injected(text):
                self.host(without_reminders(text))
            else:
                typed.append(text)
        request = without_reminders("\n".join(typed))
        if request:
            self.traffic.append(Traffic(False, len(request)))
            self.begin(self.excerpts.text(request, _MESSAGE))

    def host(self, content: Any) -> None:
        """A message that is neither the user's nor the agent's."""
        self._speaking = False
        text = text_of(content)
        if text.startswith(COMMANDS):
            self.begin("")
        elif text.startswith(INTERRUPTIONS):
            self.interrupt()
        elif text.startswith(NOTICE):
            said = self.excerpts.text(text.removeprefix(NOTICE).strip(), _MESSAGE)
            self.turn.notices.append(Notice(len(self.turn.steps), said))
            self.turn.ended_empty = False
        if text:
            self.traffic.append(Traffic(False, len(text)))
            self.size += 1

    def interrupt(self) -> None:
        self.turn.interrupted, self.turn.ended_empty = True, False
        self._speaking = False

    def fail(self, error: Any) -> None:
        """An error of the host or of the model's provider."""
        self.turn.errors.append(self.excerpts.text(text_of(error), _RESULT))
        self.interrupt()
        self.size += 1

    def say(self, content: Any) -> None:
        text = text_of(content).strip()
        if text:
            self._add(Step(text=self.excerpts.text(text, _MESSAGE)))
            self.traffic.append(Traffic(True, len(text)))
            self._speaking = True

    def respond(self) -> None:
        """Begins a message of the agent's, which is empty until it says or calls something."""
        self.turn.ended_empty = not self._speaking

    def call(self, tool: Any, arguments: Any, call_id: Any = None, response: object = None) -> None:
        """Joins what the agent has just said, if anything.

        Calls with an equal `response` are parallel. Without one, so are calls made while the last has no result.
        """
        if isinstance(arguments, str) and arguments.lstrip().startswith("{"):
            with suppress(ValueError):
                arguments = json.loads(arguments)
        name, essence = self.excerpts.name(tool) or "?", _essence(arguments)
        self.traffic.append(Traffic(True, len(essence), name))
        steps = self.turn.steps
        said = steps.pop().text if self._speaking else None
        pending = bool(steps and steps[-1].tool and steps[-1].result is None)
        parallel = pending if response is None else response == self._response
        self._batch += not parallel
        self._response, self._speaking = response, False
        fingerprint = None if arguments is None or _CUT in essence else hash((name, essence))
        kept = self.excerpts.json(arguments, _ARGUMENT)
        values = {"text": said, "tool": name, "arguments": kept, "fingerprint": fingerprint, "batch": self._batch}
        self._add(_BLANK_CALL.model_copy(update=values))
        self._unanswered.setdefault(str(call_id), []).append((steps, len(steps) - 1))

    def result(self, content: Any, is_error: Any = None, call_id: Any = None) -> None:
        """Answers the oldest open call with this id, or of all without one. A result that no call awaits is dropped."""
        waiting = self._unanswered.get(str(call_id))
        if not waiting and call_id is None:
            waiting = next(filter(None, self._unanswered.values()), None)
        if not waiting:
            self.stray_results += 1
            return
        steps, index = waiting.pop(0)
        if not waiting:
            self._unanswered.pop(str(call_id), None)
        text = result_text(content)
        self.traffic.append(Traffic(False, len(text)))
        failed = bool(_FAILURE.match(text, 0, 100) if is_error is None else is_error)
        update = {"result": self.excerpts.text(text, _RESULT), "is_error": failed or None}
        steps[index] = steps[index].model_copy(update=update)
        self.turn.ended_empty = False
        self.branches.reach(self.turn)

    def step(self, tool: Any, arguments: Any, content: Any, is_error: Any = None, response: object = None) -> None:
        """A call logged together with its result, which is None if it never came."""
        call_id = f"step {self.size}"
        self.call(tool, arguments, call_id, response)
        if content is not None:
            self.result(content, is_error, call_id)

    def _add(self, step: Step) -> None:
        turn = self.turn
        turn.steps.append(step)
        turn.interrupted = turn.ended_empty = False
        self.branches.reach(turn)
        self.size += 1


def _essence(arguments: Any) -> str:
    if not isinstance(arguments, dict):
        return repr(arguments)
    keys = sorted(arguments.keys() - {"description", "explanation"}, key=str)
    return repr([(key, arguments[key]) for key in keys])
