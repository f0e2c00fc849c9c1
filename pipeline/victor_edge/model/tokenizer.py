"""A GGUF's tokenizer, built from its `tokenizer.ggml.*` keys. Training and both engines share it."""

from collections.abc import Mapping
from typing import Any

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from victor_edge.model import ModelUnavailable

_PREFIX = "tokenizer.ggml."
_NORMAL = 1
_WORD_START = "▁"


def build_tokenizer(metadata: Mapping[str, Any]) -> Tokenizer:
    """The ids are the GGUF's. Control tokens are left out, so that no text can forge one."""
    keys = {key.removeprefix(_PREFIX): value for key, value in metadata.items() if key.startswith(_PREFIX)}
    builders = {"bert": _word_piece, "gpt2": _byte_level_bpe, "t5": _unigram}
    if keys.get("model") not in builders:
        raise ModelUnavailable(f"the model's tokenizer is {keys.get('model')}; expected bert, gpt2 or t5")
    return builders[keys["model"]](keys)


def _text_tokens(keys: Mapping[str, Any]) -> dict[str, int]:
    typed = zip(keys["tokens"], keys["token_type"], strict=True)
    return {token: index for index, (token, kind) in enumerate(typed) if kind == _NORMAL}


def _word_piece(keys: Mapping[str, Any]) -> Tokenizer:
    # A GGUF marks the start of a word, where WordPiece marks its continuation.
    vocabulary = {
        token[1:] if token.startswith(_WORD_START) else f"##{token}": index
        for token, index in _text_tokens(keys).items()
    }
    vocabulary["[UNK]"] = keys["unknown_token_id"]
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return tokenizer


def _byte_level_bpe(keys: Mapping[str, Any]) -> Tokenizer:
    if keys.get("pre") != "smollm":
        raise ModelUnavailable(f"the model's pre-tokenizer is {keys.get('pre')}; expected smollm")
    merges = [tuple(merge.split(" ")) for merge in keys["merges"]]
    tokenizer = Tokenizer(models.BPE(_text_tokens(keys), merges))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    )
    return tokenizer


def _unigram(keys: Mapping[str, Any]) -> Tokenizer:
    # Here a token's id is its place. Special tokens keep theirs, under a spelling with a space, which no piece has.
    scored = zip(keys["tokens"], keys["scores"], keys["token_type"], strict=True)
    pieces = [(token, score) if kind == _NORMAL else (f" {token}", 0.0) for token, score, kind in scored]
    tokenizer = Tokenizer(models.Unigram(pieces, keys["unknown_token_id"], byte_fallback=False))
    steps: list[normalizers.Normalizer] = []
    if "precompiled_charsmap" in keys:
        steps.append(normalizers.Precompiled(bytes(keys["precompiled_charsmap"])))
    if keys.get("remove_extra_whitespaces"):
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
        )
    else:
        if keys.get("add_space_prefix"):
            steps.append(normalizers.Prepend(_WORD_START))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never", split=False)
    tokenizer.normalizer = normalizers.Sequence(steps)
    return tokenizer
