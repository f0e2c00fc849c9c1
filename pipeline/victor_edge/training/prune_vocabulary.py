"""Cutting a base model's vocabulary to what the data needs, and to the commonest tokens of each script.

The kept tokens stay in the base model's order, so that the file does not rank its owner's words.
"""

import base64
import json
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Any

from tokenizers import Tokenizer
from tokenizers.pre_tokenizers import ByteLevel

from victor_edge.training.vocabulary import CONTINUATION, UNKNOWN, WORD_START, Vocabulary

# How a multilingual vocabulary's room is shared. Other scripts are spelt letter by letter.
_SCRIPT_SHARES = {
    "LATIN": 0.47,
    "CJK": 0.17,
    "CYRILLIC": 0.12,
    "HIRAGANA": 0.04,
    "KATAKANA": 0.02,
    "HANGUL": 0.06,
    "ARABIC": 0.04,
    "DEVANAGARI": 0.02,
    "THAI": 0.02,
    "HEBREW": 0.015,
    "GREEK": 0.01,
    "": 0.015,
}


def prune_vocabulary(base: Tokenizer, texts: Iterable[str], size: int) -> tuple[Vocabulary, list[str]]:
    """At most `size` tokens, and the base model's spelling of each."""
    encoded = base.encode_batch(list(texts), add_special_tokens=False)
    counts = Counter(token for text in encoded for token in text.tokens)
    # Tokens seen once say little.
    used = [token for token, count in counts.most_common() if count > 1]
    stored = json.loads(base.to_str())
    prune = {"BPE": _prune_bpe, "WordPiece": _prune_word_pieces, "Unigram": _prune_unigram}[stored["model"]["type"]]
    return prune(stored, used, size)


def _prune_bpe(stored: dict[str, Any], used: list[str], size: int) -> tuple[Vocabulary, list[str]]:
    merges = stored["model"]["merges"]
    parts = {left + right: (left, right) for left, right in reversed(merges)}
    # SmolLM lacks tokens for 21 bytes, and drops them from its input. We add them.
    alphabet = sorted(ByteLevel.alphabet())
    kept = set(alphabet)

    def with_parts(token: str) -> set[str]:
        """BPE reaches a token only through the tokens that it is merged from."""
        return set() if token in kept else {token}.union(*map(with_parts, parts[token]))

    general = [left + right for left, right in merges if (left + right).removeprefix("Ġ").islower()]
    for token in [token for token in used if token in parts] + general:
        needed = with_parts(token)
        if len(kept) + len(needed) <= size:
            kept |= needed
    merges = [(left, right) for left, right in merges if {left, right, left + right} <= kept]
    tokens = list(dict.fromkeys([*alphabet, *(left + right for left, right in merges)]))
    return Vocabulary(model="gpt2", tokens=tokens, merges=[" ".join(merge) for merge in merges]), tokens


def _prune_word_pieces(stored: dict[str, Any], used: list[str], size: int) -> tuple[Vocabulary, list[str]]:
    ids = stored["model"]["vocab"]
    general = [token for token in sorted(ids, key=ids.get) if not (token.startswith("[") and token.endswith("]"))]
    letters = [token for token in general if token.isascii() and len(token.removeprefix(CONTINUATION)) == 1]
    kept = sorted(_first([UNKNOWN["bert"], *letters, *used, *general], size), key=ids.get)
    return Vocabulary.of_word_pieces(kept), kept


def _prune_unigram(stored: dict[str, Any], used: list[str], size: int) -> tuple[Vocabulary, list[str]]:
    special = {token["content"] for token in stored["added_tokens"]}
    scores = dict(stored["model"]["vocab"])
    # Passages are in lower case. The base lists its tokens from the commonest to the rarest.
    general = [token for token in scores if token not in special and token == token.lower()]
    letters = [token for token in general if len(token) == 1]
    ascii_letters = [token for token in letters if token.isascii()]
    words = [token for token in general if len(token) > 1]
    used = [token for token in used if token in scores and token not in special]
    # Letters come before words, so that no language becomes unknown tokens, but leave a small vocabulary room.
    wanted = [UNKNOWN["t5"], WORD_START, *ascii_letters, *letters[: size // 4], *used, *_shared_by_script(words)]
    chosen = _first(wanted, size)
    kept = [token for token in scores if token in chosen]
    charsmap = base64.b64decode(_charsmap(stored["normalizer"]))
    vocabulary = Vocabulary(model="t5", tokens=kept, scores=[scores[t] for t in kept], precompiled_charsmap=charsmap)
    return vocabulary, kept


def _shared_by_script(tokens: list[str]) -> list[str]:
    """The tokens in an order of which any start gives each script its share, and its commonest tokens."""
    seen: Counter[str] = Counter()
    places = {}
    for token in tokens:
        script = _script(token)
        if script in _SCRIPT_SHARES:
            seen[script] += 1
            places[token] = seen[script] / _SCRIPT_SHARES[script]
    return sorted(places, key=places.__getitem__)


def _script(token: str) -> str:
    letter = next(filter(str.isalpha, token), None)
    return unicodedata.name(letter, "?").split()[0] if letter else ""


def _charsmap(normalizer: dict[str, Any]) -> str:
    steps = normalizer.get("normalizers", [normalizer])
    return next(step["precompiled_charsmap"] for step in steps if step["type"] == "Precompiled")


def _first(tokens: list[str], size: int) -> set[str]:
    return set(list(dict.fromkeys(tokens))[:size])
