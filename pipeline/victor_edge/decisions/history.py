"""An agent's last steps, and how they repeat each other. A small model cannot compare strings, so we do."""

import json
import re
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator, field_validator

from victor_edge.decisions.base import Context
from victor_edge.decisions.text import ends

WINDOW = 6
"""How many of the last steps are read."""

_COMPARED_CHARS = 400
# Arguments that describe or tune a call without changing what it does.
_ASIDE = re.compile(r"description|explanation|task_progress|timeout|yield_time|max_\w*tokens|workdir|replace_all")
_NOISE = re.compile(
    r"\d{4}-\d\d-\d\d[t ]?|\d\d?:\d\d:\d\d(?:[.,]\d+)?|\b\d+(?:\.\d+)? ?(?:ms|s|seconds)\b"
    r"|\b(?=[a-f-]{0,12}\d)(?=[\d-]{0,12}[a-f])[0-9a-f][0-9a-f-]{5,}\b|\b(?:req|request|trace)[_-]?(?:id)?\W{0,4}\w*\d\w*"
)
_WORD = re.compile(r"\w+")
_ALIKE = 0.75


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)


class Step(Context):
    text: str | None = None
    tool: str | None = None
    arguments: Any = None
    result: Annotated[str | None, BeforeValidator(lambda value: None if value is None else _as_text(value))] = None
    is_error: bool | None = None

    def argument_text(self) -> str:
        """The values that say what the call does, commands and paths first, whatever the order of the keys."""
        if not isinstance(self.arguments, dict):
            return _as_text(self.arguments or "")
        keys = sorted(self.arguments, key=lambda key: (not re.search("command|cmd|path", str(key), re.I), str(key)))
        values = [_as_text(self.arguments[key]) for key in keys if not _ASIDE.match(str(key))]
        return " ".join(ends(value, _COMPARED_CHARS, _COMPARED_CHARS) for value in values)

    def purpose(self) -> str:
        """What the agent said about the step."""
        described = self.arguments.get("description") if isinstance(self.arguments, dict) else None
        return " ".join(part for part in (self.text, described) if isinstance(part, str))


class StepsContext(Context):
    steps: list[Step]

    @field_validator("steps", mode="before")
    @classmethod
    def _recent(cls, steps: object) -> object:
        if isinstance(steps, str):
            return [{"text": steps}]
        return steps[-WINDOW:] if isinstance(steps, list | tuple) else steps


class Gist(NamedTuple):
    """A call or a result with its clocks and ids masked. Offsets and counts stay: they show progress."""

    text: str
    words: frozenset[str]

    @classmethod
    def of(cls, text: str) -> "Gist":
        words = _WORD.findall(_NOISE.sub(" ", ends(text, _COMPARED_CHARS, _COMPARED_CHARS).lower()))
        return cls(" ".join(words), frozenset(words))

    def same(self, other: "Gist") -> bool:
        return self.text == other.text

    def alike(self, other: "Gist") -> bool:
        return len(self.words & other.words) >= _ALIKE * len(self.words | other.words)


class Echoes(NamedTuple):
    """How many earlier steps a step repeats."""

    same_call: int
    alike_call: int
    same_result: int
    alike_result: int
    same_step: int
    alike_step: int


def echoes(steps: list[Step]) -> list[Echoes]:
    calls = [Gist.of(f"{step.tool} {step.argument_text()}" if step.tool else step.text or "") for step in steps]
    results = [Gist.of(step.result or "") for step in steps]
    found = []
    for now, (call, result) in enumerate(zip(calls, results, strict=True)):
        earlier = list(zip(calls[:now], results[:now], strict=True))
        found.append(
            Echoes(
                same_call=sum(call.same(c) for c, _ in earlier),
                alike_call=sum(call.alike(c) for c, _ in earlier),
                same_result=sum(result.same(r) for _, r in earlier if r.text),
                alike_result=sum(result.alike(r) for _, r in earlier if r.text),
                same_step=sum(call.same(c) and result.same(r) for c, r in earlier),
                alike_step=sum(call.alike(c) and result.alike(r) for c, r in earlier),
            )
        )
    return found
