"""What the provider asks of a model, wherever it runs."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from victor_edge.decisions import Decisions
from victor_edge.decisions.base import Answer, Context, Decision, Labels, Probabilities
from victor_edge.decisions.result import Source


class Prediction(NamedTuple):
    probabilities: Probabilities | Answer
    """A decision that has no fixed labels is judged with a finished answer."""
    source: Source
    chosen: Labels | None = None
    """Labels to give even if they are not the likeliest."""
    late: bool = False
    """The deadline came first, and this is what a quicker tier had found by then."""


class Backend(Protocol):
    decisions: Decisions

    def serves(self, decision: Decision) -> bool: ...

    def judge(self, decisions: Sequence[Decision], context: Context, deadline: float) -> list[Prediction]:
        """Judges decisions about one moment. Raises TimeoutError when `time.monotonic()` passes the deadline."""

    def close(self) -> None: ...
