"""Cutting a byte-level BPE vocabulary down to the tokens that the data needs."""

import json
from collections import Counter
from collections.abc import Iterable

from tokenizers import Tokenizer, decoders, models
from tokenizers.pre_tokenizers import ByteLevel, Digits, Sequence


def prune(base: Tokenizer, texts: Iterable[str], size: int) -> Tokenizer:
    """A tokenizer of `size` tokens that still encodes any text."""
    merges = merges_of(base)
    parts = {left + right: (left, right) for left, right in reversed(merges)}
    # SmolLM lacks tokens for 21 bytes, and drops them from its input. We add them.
    kept = dict.fromkeys(sorted(ByteLevel.alphabet()))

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

    return assemble(list(kept), [(left, right) for left, right in merges if {left, right, left + right} <= kept.keys()])


def assemble(tokens: list[str], merges: list[tuple[str, str]]) -> Tokenizer:
    """SmolLM's tokenizer with another vocabulary. It has no special tokens, so no text can produce one."""
    tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = Sequence([Digits(individual_digits=True), ByteLevel(add_prefix_space=False)])
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def merges_of(tokenizer: Tokenizer) -> list[tuple[str, str]]:
    return [(left, right) for left, right in json.loads(tokenizer.to_str())["model"]["merges"]]


def tokens_of(tokenizer: Tokenizer) -> list[str]:
    return [token for token, _ in sorted(tokenizer.get_vocab().items(), key=lambda entry: entry[1])]
