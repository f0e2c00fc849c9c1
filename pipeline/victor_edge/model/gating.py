"""How an early answer is held against a gate. Fitting the gates and the cascade share this."""

from victor_edge.decisions.base import Decision, Probabilities
from victor_edge.decisions.text import Passage

_CHARS_PER_TOKEN = 4
_SHORTEST, _USUAL = 30, 300
_LEAST_CONFIDENCE = 0.6
_MOST_CONFIDENCE = 0.95
"""A shallow stage is surest of just the phrases that a "not" or a "plan only" elsewhere turns around."""


def reading_length(passages: list[Passage]) -> int:
    """About how many characters the network reads, without tokenizing them."""
    return _SHORTEST + sum([min(len(text), _CHARS_PER_TOKEN * (head + tail)) for _, text, head, tail in passages])


def weighed_confidence(decision: Decision, probabilities: Probabilities, length: int) -> float:
    """Lower for a short text, which is cheap to read on. Zero for an answer that is unsure, or that raises an alarm."""
    confidence = decision.confidence(probabilities)
    if confidence < _LEAST_CONFIDENCE or decision.chance_of_alarm(probabilities) > 0.5:
        return 0.0
    return min(confidence, _MOST_CONFIDENCE) ** ((_USUAL / length) ** 2)
