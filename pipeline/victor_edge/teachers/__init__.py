"""Larger models that label examples: behind an API, or in a GGUF of our own."""

from collections.abc import Sequence
from typing import NamedTuple

from victor_edge.decisions.base import Context, Decision, Probabilities


class Query(NamedTuple):
    """Decisions about one moment, which a teacher answers together."""

    decisions: Sequence[Decision]
    context: Context


class TeacherLabel(NamedTuple):
    probabilities: Probabilities
    soft: bool
    """Whether the beliefs say more than which label won."""
    rationale: str | None = None
