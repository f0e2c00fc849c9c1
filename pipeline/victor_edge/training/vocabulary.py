"""A vocabulary, SmolLM's byte-level BPE or BERT's WordPiece: cut to what the data needs, and kept in a GGUF."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gguf
from tokenizers import Tokenizer, models
from tokenizers.pre_tokenizers import ByteLevel

from victor_edge.model.llama import Llama

_UNKNOWN = "[UNK]"
# llama.cpp marks the start of a word, where WordPiece marks its continuation.
_WORD_START, _CONTINUATION = "▁", "##"


def prune(base: Tokenizer, texts: Iterable[str], size: int) -> Tokenizer:
    """At most `size` tokens: enough to spell with, those that the texts use, and then the base model's commonest."""
    counts = Counter(
        token for text in base.encode_batch(list(texts), add_special_tokens=False) for token in text.tokens
    )
    # Tokens seen once say little.
    used = [token for token, count in counts.most_common() if count > 1]
    return _prune_bpe(base, used, size) if isinstance(base.model, models.BPE) else _prune_word_pieces(base, used, size)


def _prune_bpe(base: Tokenizer, used: list[str], size: int) -> Tokenizer:
    merges = _merges_of(base)
    parts = {left + right: (left, right) for left, right in reversed(merges)}
    # SmolLM lacks tokens for 21 bytes, and drops them from its input. We add them.
    kept = dict.fromkeys(sorted(ByteLevel.alphabet()))

    def with_parts(token: str) -> list[str]:
        """BPE reaches a token only through the tokens that it is merged from."""
        return [] if token in kept else [*(new for part in parts[token] for new in with_parts(part)), token]

    general = [left + right for left, right in merges if (left + right).removeprefix("Ġ").islower()]
    for token in [token for token in used if token in parts] + general:
        needed = dict.fromkeys(with_parts(token))
        if len(kept) + len(needed) <= size:
            kept |= needed
    return _bpe(list(kept), [(left, right) for left, right in merges if {left, right, left + right} <= kept.keys()])


def _prune_word_pieces(base: Tokenizer, used: list[str], size: int) -> Tokenizer:
    general = [token for token in tokens_of(base) if not _is_bracketed(token)]
    letters = [token for token in general if token.isascii() and len(token.removeprefix(_CONTINUATION)) == 1]
    return word_pieces(list(dict.fromkeys([_UNKNOWN, *letters, *used, *general]))[:size])


def word_pieces(tokens: list[str]) -> Tokenizer:
    return Tokenizer(models.WordPiece({token: index for index, token in enumerate(tokens)}, unk_token=_UNKNOWN))


def _bpe(tokens: list[str], merges: list[tuple[str, str]]) -> Tokenizer:
    return Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, merges))


def tokens_of(tokenizer: Tokenizer) -> list[str]:
    return [token for token, _ in sorted(tokenizer.get_vocab().items(), key=lambda entry: entry[1])]


def write(file: gguf.GGUFWriter, tokenizer: Tokenizer, special: Mapping[int, str]) -> None:
    """No text can spell a `special` token. Those that the tokenizer lacks follow its own."""
    tokens = tokens_of(tokenizer)
    if isinstance(tokenizer.model, models.BPE):
        file.add_tokenizer_model("gpt2")
        file.add_tokenizer_pre("smollm")
        file.add_token_merges([" ".join(merge) for merge in _merges_of(tokenizer)])
        file.add_add_bos_token(False)
    else:
        file.add_tokenizer_model("bert")
        file.add_unk_token_id(tokens.index(_UNKNOWN))
        tokens = [t.removeprefix(_CONTINUATION) if t.startswith(_CONTINUATION) else _WORD_START + t for t in tokens]
    spelt = dict(enumerate(tokens)) | dict(special)
    file.add_token_list([spelt[token] for token in range(len(spelt))])
    file.add_token_types([gguf.TokenType["CONTROL" if token in special else "NORMAL"] for token in range(len(spelt))])


def read(metadata: Mapping[str, Any]) -> Tokenizer:
    """A GGUF's tokens of text."""
    tokens = metadata["tokenizer.ggml.tokens"][: metadata["tokenizer.ggml.token_type"].count(gguf.TokenType.NORMAL)]
    if metadata["tokenizer.ggml.model"] == "gpt2":
        return _bpe(tokens, [tuple(merge.split(" ")) for merge in metadata["tokenizer.ggml.merges"]])
    return word_pieces(
        [t.removeprefix(_WORD_START) if t.startswith(_WORD_START) else _CONTINUATION + t for t in tokens]
    )


def in_llama_cpp(tokenizer: Tokenizer) -> Llama:
    """Training tokenizes with the runtime's own code: other libraries read accents and scripts differently."""
    with TemporaryDirectory() as folder:
        with closing(gguf.GGUFWriter(path := Path(folder, "vocabulary.gguf"), "llama")) as file:
            write(file, tokenizer, {})
            file.write_header_to_file()
            file.write_kv_data_to_file()
        return Llama(path, threads=1, vocabulary_only=True)


def _merges_of(tokenizer: Tokenizer) -> list[tuple[str, str]]:
    return [(left, right) for left, right in json.loads(tokenizer.to_str())["model"]["merges"]]


def _is_bracketed(token: str) -> bool:
    return token.startswith("[") and token.endswith("]")
