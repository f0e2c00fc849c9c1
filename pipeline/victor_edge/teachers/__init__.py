"""Larger models that label examples: behind an API, or in a GGUF of our own."""

from collections.abc import Generator, Sequence
from typing import Any, NamedTuple, Protocol

from victor_edge.decisions.base import Context, Decision, Probabilities


class Query(NamedTuple):
    """Decisions about one moment, which a teacher answers together."""

    decisions: Sequence[Decision]
    context: Context


class TeacherLabel(NamedTuple):
    probabilities: Probabilities
    soft: bool
    """Whether the probabilities say more than which label won."""
    rationale: str | None = None


class Teacher(Protocol):
    name: str

    def teach(self, queries: Sequence[Query]) -> Generator[TeacherLabel | None, None, None]:
        """A label for each query, in order; None where it failed or the money ran out. Raises InputError."""

    def summary(self) -> dict[str, Any]:
        """What has been asked and spent so far."""

    def estimate(self, check: Sequence[Query], queries: Sequence[Query]) -> dict[str, Any]:
        """What it would take to answer the check and then the queries. Sends nothing."""
