"""What the provider asks of a model, wherever it runs."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from victor_edge.decisions import Decisions
from victor_edge.decisions.base import Answer, Beliefs, Context, Decision, Labels
from victor_edge.runtime.result import Source


class ModelUnavailable(Exception):
    """The model cannot be loaded or cannot answer. The message says why and what to do."""


class Judgement(NamedTuple):
    beliefs: Beliefs | Answer
    """A decision that has no fixed labels is judged with a finished answer."""
    source: Source
    chosen: Labels | None = None
    """Labels to give even if they are not the likeliest."""


class Backend(Protocol):
    decisions: Decisions

    def serves(self, decision: Decision) -> bool: ...

    def judge(self, decisions: Sequence[Decision], context: Context, deadline: float) -> list[Judgement]:
        """Judges decisions about one moment. Raises TimeoutError when `time.monotonic()` passes the deadline."""

    def close(self) -> None: ...
