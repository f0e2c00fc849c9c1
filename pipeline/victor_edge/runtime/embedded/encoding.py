"""From passages to token ids. Training and the runtime share this, each with its own tokenizer."""

from collections.abc import Callable, Mapping

from victor_edge.decisions.text import Passage

CONTEXT_TOKENS = 512
START, GAP = "start", "gap"
"""Markers beside those that name passages."""


def encode(passages: list[Passage], tokenize: Callable[[str], list[int]], markers: Mapping[str, int]) -> list[int]:
    """`tokenize` must read special-token text as ordinary text, so that no input can forge a marker."""
    ids = [markers[START]]
    for name, text, head, tail in passages:
        if not text or not head + tail:
            continue
        tokens = tokenize(f" {text}")
        if len(tokens) > head + tail:
            tokens = (
                [*tokens[:head], markers[GAP], *tokens[-tail:]] if head and tail else tokens[:head] or tokens[-tail:]
            )
        ids += [markers[name], *tokens]
    return ids[:CONTEXT_TOKENS]
