"""How a confidence is held against a gate. Fitting the gates and the cascade share this."""

from victor_edge.decisions.text import Passage

_CHARS_PER_TOKEN = 4
_SHORTEST, _USUAL = 30, 300
_LEAST_CONFIDENCE = 0.6


def reading_length(passages: list[Passage]) -> int:
    """About how many characters the network reads, without tokenizing them."""
    return _SHORTEST + sum([min(len(text), _CHARS_PER_TOKEN * (head + tail)) for _, text, head, tail in passages])


def weighed(confidence: float, length: int) -> float:
    """Lower for a short text: it is cheap to read on, and one word may turn it. An unsure answer passes no gate."""
    return confidence ** ((_USUAL / length) ** 2) if confidence >= _LEAST_CONFIDENCE else 0.0
