"""The decision about an error."""

import re
from typing import Literal

from pydantic import Field

from victor_edge.decisions.base import Answer, Context, Decision, Moment, Output
from victor_edge.decisions.text import Passage, ends, passage


class ErrorContext(Context):
    error_message: str


def _render(failure: ErrorContext) -> list[Passage]:
    return [passage("error", failure.error_message, head=44, tail=44)]


ERROR = Moment("error", ErrorContext, _render)


class ErrorKind(Answer):
    """What happens if the very same call is made again. Read the body, not just the status."""

    error_type: Literal["permanent", "transient", "retryable"] = Field(
        description="permanent: it fails until something is changed (bad input or code, failing tests, no permission, "
        "spent credit, a quota that takes hours to reset, a bare 'quota exceeded'). "
        "transient: it may succeed after a wait (rate limit, a quota that resets in minutes, overload, 5xx, timeout, "
        "a held lock, a service that is starting). retryable: it may succeed at once (connection reset, "
        "broken pipe, a cut stream, a deadlock victim, a write conflict, an interrupted call, one cancelled "
        "because its sibling failed)."
    )


# In order: a 429 for spent credit is permanent.
_SIGNS = {
    "permanent": re.compile(r"insufficient_quota|credit balance|permission denied|no such file|syntaxerror"),
    "retryable": re.compile(r"econnreset|connection reset|broken pipe|socket hang up|deadlock (?:detected|found)"),
    "transient": re.compile(r"rate.limit|too many requests|overloaded|service unavailable|timed out|econnrefused"),
}


def _rule(failure: ErrorContext) -> Output | None:
    text = ends(failure.error_message, 500, 500).lower()
    return next(({"error_type": label} for label, signs in _SIGNS.items() if signs.search(text)), None)


DECISIONS = [Decision("ERROR_CLASSIFICATION", ERROR, ErrorKind, default={"error_type": "permanent"}, rule=_rule)]
