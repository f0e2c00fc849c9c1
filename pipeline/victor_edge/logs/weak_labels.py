"""Weak labels: those that follow from what happened next in a transcript, with nobody asked."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.base import Output
from victor_edge.decisions.error import ErrorContext
from victor_edge.decisions.history import Step
from victor_edge.logs.turn import Call, Turn

WEAK_ORIGINS = ("tools_used", "user_contradicted", "retry_succeeded")

# Both must open the user's message: further in, the same words are as often about something else.
_DENIAL = re.compile(
    r"(?:(?:no|nope|hmm+|but|and|wait|ok|okay|sorry|unfortunately)\W+){0,2}(?:"
    r"(?!(?:do|does|is|are|can|should|make|check|ensure)\b)"
    r"(?:(?!(?:if|when|whether|unless)\b)[\w'-]+ ){0,5}still "
    r"(?:fail|broken|crash|not\b|no\b|doesn'?t|does not|don'?t work|isn'?t|won'?t|can'?t|wrong|red\b|missing|throw"
    r"|happen|errors?\b|(?:the )?same"
    r"|(?:get|getting|see|seeing|have|having) (?:the |an? |this )?(?:same|error|issue|problem))"
    r"|(?:(?:that|this|it|the fix|your fix) )?(?:did ?n[o']?t|does ?n[o']?t) (?:work|fix|help)"
    r"|(?:(?:that|this|it)(?:'s| is)|you(?:'re| are))(?: not|n't) (?:done|finished|fixed|working|complete)"
    r"|(?:not (?:done|finished|fixed|working)|same (?:error|problem|issue|failure))"
    r"|you (?:forgot|missed|skipped|never|did ?n[o']?t|have ?n[o']?t)\b(?! (?:need|have) to))"
)
_APPROVAL = re.compile(
    r"(?:(?:ok|okay|yes|that|it|this|now)\W+){0,2}(?:thanks|thank you|perfect|great|lgtm|looks good|works|worked)\b"
)
_RESERVATION = re.compile(r"\b(?:but|however|except|still|not)\b|n't")
_REFUSAL = re.compile(r"\buser\b.{0,40}(?:rejected|denied|doesn't want)", re.I)
_WAIT = re.compile(r"(?:sleep|wait) ?[\d.]*[sm]?")


class WeakLabel(NamedTuple):
    output: Output
    origin: str


class Retries(NamedTuple):
    """A failed call that was made again, with nothing done in between but waiting."""

    failures: list[int]
    """Places in the turn's steps."""
    success: int | None
    waited: bool


def tools_used(turn: Turn) -> list[str]:
    """The tools that the request set off: those called before the agent first stopped."""
    return list(dict.fromkeys(str(step.tool) for step in takewhile(lambda step: step.tool, turn.steps)))


def verdict(turn: Turn, following: Turn | None) -> bool | None:
    """Whether the user's next message accepts or denies that the work is done. None where it does neither."""
    if not following or not turn.reply:
        return None
    opening = following.request[:200].lower().replace("’", "'")
    if _DENIAL.match(opening):
        return False
    answers_a_question = "?" in turn.reply[-5:]
    if _APPROVAL.match(opening) and not _RESERVATION.search(opening) and not answers_a_question:
        return True
    return None


def retries(turn: Turn) -> Iterator[Retries]:
    """Any other call ends a run of attempts: a test that passes after an edit says nothing about its error."""
    failures: list[int] = []
    failing, waited = None, False
    for index, step in enumerate(turn.steps):
        if not isinstance(step, Call) or (failures and _is_wait(step)):
            waited = waited or bool(step.tool)
            continue
        again = bool(failures) and step.fingerprint == failing and step.result is not None
        if again and step.is_error:
            failures.append(index)
            continue
        if again or len(failures) > 1:
            yield Retries(failures, index if again else None, waited)
        failures = [index] if step.is_error and step.fingerprint is not None else []
        failing, waited = step.fingerprint, False
    if len(failures) > 1:
        yield Retries(failures, None, waited)


def passing_errors(turn: Turn) -> dict[int, WeakLabel]:
    """Errors that the same call got past, which proves that they were not permanent.

    It cannot prove whether the wait was needed, since an agent takes seconds to call again. So wording that is known
    decides between the other two labels, and after a refusal or a permanent error someone else mended the cause.
    """
    labels = {}
    for failures, success, waited in retries(turn):
        for index in failures if success is not None else ():
            error = turn.steps[index].result or ""
            known = BUILT_IN["ERROR_CLASSIFICATION"].rule(ErrorContext(error_message=error))
            output = known or {"error_type": "transient" if waited or len(failures) > 1 else "retryable"}
            if output["error_type"] != "permanent" and not _REFUSAL.search(error):
                labels[index] = WeakLabel(output, "retry_succeeded")
    return labels


def _is_wait(step: Step) -> bool:
    return step.tool in ("sleep", "wait") or bool(_WAIT.fullmatch(step.argument_text().strip()))
