"""How contexts were rendered for the models of 0.1.0 and 0.2.0, which must go on reading them so."""

import re
from itertools import takewhile
from typing import NamedTuple

from victor_edge.decisions.base import Context, Moment
from victor_edge.decisions.history import COMPARED_CHARS, Step, StepsContext
from victor_edge.decisions.reply import ReplyContext, last_question
from victor_edge.decisions.request import RequestContext
from victor_edge.decisions.text import Passage, ends, passage

_WINDOW = 6
_NOISE = re.compile(
    r"\d{4}-\d\d-\d\d[t ]?|\d\d?:\d\d:\d\d(?:[.,]\d+)?|\b\d+(?:\.\d+)? ?(?:ms|s|seconds)\b"
    r"|\b(?=[a-f-]{0,12}\d)(?=[\d-]{0,12}[a-f])[0-9a-f][0-9a-f-]{5,}\b|\b(?:req|request|trace)[_-]?(?:id)?\W{0,4}\w*\d\w*"
)
_WORD = re.compile(r"\w+")
_ALIKE = 0.75
_COUNTS = ("zero", "one", "two", "three", "many")


def render(moment: Moment, context: Context) -> list[Passage]:
    if isinstance(context, RequestContext):
        return _render_request(context)
    if isinstance(context, ReplyContext):
        return _render_reply(context)
    if isinstance(context, StepsContext):
        return _render_steps(context.steps[-_WINDOW:])
    return moment.render(context)


def _render_request(request: RequestContext) -> list[Passage]:
    message = passage("message", request.user_message, head=48, tail=24)
    recall = 44 if len(message.text) < 40 else 20 if len(message.text) < 120 else 0
    return [message, passage("previous", request.previous_reply if recall else None, head=0, tail=recall)]


def _render_reply(reply: ReplyContext) -> list[Passage]:
    response = passage("response", reply.response, head=20, tail=64)
    return [passage("asked", reply.user_message, head=14, tail=4), response, last_question(response)]


class Gist(NamedTuple):
    """A call or a result with its clocks and ids masked. Offsets and counts stay: they show progress."""

    text: str
    words: frozenset[str]

    @classmethod
    def of(cls, text: str) -> "Gist":
        words = _WORD.findall(_NOISE.sub(" ", ends(text, COMPARED_CHARS, COMPARED_CHARS).lower()))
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
    """Compares each step with all before it."""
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


def _marks(step: Step, echo: Echoes) -> str:
    """In words: whether the call was made before, whether it failed, and whether its result is new."""
    call = "again" if echo.same_call else "similar" if echo.alike_call else ""
    result = "new" if step.result else "empty"
    if echo.alike_result:
        result = "same" if echo.same_result else "close"
    return " ".join(filter(None, [call, "failed" if step.is_error else "", result]))


def _call(step: Step) -> str:
    return f"{step.tool} {step.argument_text()}" if step.tool else f"say {step.text or ''}"


def _tally(steps: list[Step], found: list[Echoes]) -> str:
    """Counts that tell a loop. A cycle of two may end on either of its steps, so both are read."""
    recent = list(zip(steps, found, strict=True))[-2:]
    counts = {
        "repeat": found[-1].same_step,
        "like": found[-1].alike_step,
        "cycle": min(echo.alike_step for _, echo in recent),
        "result": max(echo.same_result for _, echo in recent),
        "error": max(echo.alike_result + 1 if step.is_error else 0 for step, echo in recent),
        "idle": len(list(takewhile(lambda step: not step.tool, reversed(steps)))),
    }
    return " ".join(f"{name} {_COUNTS[min(count, 4)]}" for name, count in counts.items() if count) or "none"


def _render_steps(steps: list[Step]) -> list[Passage]:
    if not steps:
        return []
    found = echoes(steps)
    *earlier, last = steps
    past = [
        passage("step", f"{_marks(step, echo)} {_call(step)}", head=14 if step is earlier[-1] else 8, tail=0)
        for step, echo in zip(earlier, found, strict=False)
    ]
    return [
        *past,
        passage("purpose", last.purpose(), head=8, tail=20),
        passage("call", _call(last) if last.tool else "say", head=26, tail=8),
        passage("result", f"{_marks(last, found[-1])} {last.result or ''}", head=14, tail=6),
        passage("tally", _tally(steps, found), head=12, tail=0),
    ]
