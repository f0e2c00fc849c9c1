"""Cutting a byte-level BPE vocabulary down to the tokens that the data needs."""

import json
from collections import Counter
from collections.abc import Iterable

from tokenizers import Tokenizer, decoders, models
from tokenizers.pre_tokenizers import ByteLevel


def prune(base: Tokenizer, texts: Iterable[str], size: int, special: list[str]) -> Tokenizer:
    """A tokenizer of `size` tokens, `special` first, that still encodes any text."""
    merges = json.loads(base.to_str())["model"]["merges"]
    parts = {left + right: (left, right) for left, right in reversed(merges)}
    # SmolLM lacks tokens for 21 bytes, and drops them from its input. We add them.
    kept = dict.fromkeys([*special, *sorted(ByteLevel.alphabet())])

    def with_parts(token: str) -> list[str]:
        """BPE reaches a token only through the tokens that it is merged from."""
        return [] if token in kept else [*(new for part in parts[token] for new in with_parts(part)), token]

    used = Counter(token for encoding in base.encode_batch(list(texts)) for token in encoding.tokens)
    # Tokens seen once say little; the base model's commonest lower-case tokens are a better bet.
    common = [token for token, count in used.most_common() if count > 1 and token in parts]
    general = [left + right for left, right in merges if (left + right).removeprefix("Ġ").islower()]
    for token in common + general:
        needed = dict.fromkeys(with_parts(token))
        if len(kept) + len(needed) <= size:
            kept |= needed

    vocabulary = {token: index for index, token in enumerate(kept)}
    pruned = Tokenizer(models.BPE(vocabulary, [(a, b) for a, b in merges if {a, b, a + b} <= kept.keys()]))
    pruned.pre_tokenizer, pruned.decoder = base.pre_tokenizer, decoders.ByteLevel()
    return pruned
