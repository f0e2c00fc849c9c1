"""From passages to token ids. Training and the runtime share this, each with its own tokenizer."""

from collections.abc import Callable, Mapping

from victor_edge.decisions.text import Passage

CONTEXT_TOKENS = 512
START, GAP = "start", "gap"
_PASSAGES = "message previous asked response error step purpose call result tally input0 input1 input2 input3"
MARKERS = [START, GAP, *_PASSAGES.split()]
"""Each has a token. A passage's marker stands before its text."""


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
    # Closing the context lets a word tell that it stands near the end.
    return [*ids[: CONTEXT_TOKENS - 1], markers[START]]
