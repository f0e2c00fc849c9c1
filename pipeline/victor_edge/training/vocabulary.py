"""A model's tokens of text, as a GGUF holds them: SmolLM's BPE, BERT's WordPiece or XLM-R's Unigram."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from gguf import TokenType
from pydantic import BaseModel, ConfigDict

UNKNOWN = {"bert": "[UNK]", "t5": "<unk>"}
# llama.cpp marks the start of a word, where WordPiece marks its continuation.
WORD_START, CONTINUATION = "▁", "##"
_PREFIX = "tokenizer.ggml."


class Vocabulary(BaseModel):
    """The fields are named as in a GGUF."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    model: Literal["gpt2", "bert", "t5"]
    tokens: list[str]
    merges: list[str] = []
    scores: list[float] = []
    precompiled_charsmap: bytes = b""

    @classmethod
    def of_word_pieces(cls, pieces: list[str]) -> Self:
        tokens = [p.removeprefix(CONTINUATION) if p.startswith(CONTINUATION) else WORD_START + p for p in pieces]
        tokens[pieces.index(UNKNOWN["bert"])] = UNKNOWN["bert"]
        return cls(model="bert", tokens=tokens)

    def metadata(self, control: Mapping[int, str]) -> dict[str, Any]:
        """The GGUF's keys. No text can spell a `control` token; those beyond the vocabulary are added to it."""
        spelt = dict(enumerate(self.tokens)) | dict(control)
        tokens = [spelt[token] for token in range(len(spelt))]
        kinds = [TokenType.CONTROL if token in control else TokenType.NORMAL for token in range(len(tokens))]
        fields: dict[str, Any] = {"model": self.model, "tokens": tokens, "token_type": kinds}
        if self.model == "gpt2":
            fields |= {"pre": "smollm", "merges": self.merges, "add_bos_token": False}
        else:
            unknown = [token.removeprefix(WORD_START) for token in tokens].index(UNKNOWN[self.model])
            kinds[unknown] = TokenType.UNKNOWN
            fields["unknown_token_id"] = unknown
        if self.model == "t5":
            fields |= {
                "scores": self.scores + [0.0] * (len(tokens) - len(self.scores)),
                "precompiled_charsmap": self.precompiled_charsmap,
                "add_space_prefix": True,
                "remove_extra_whitespaces": True,
            }
        return {_PREFIX + name: value for name, value in fields.items()}
