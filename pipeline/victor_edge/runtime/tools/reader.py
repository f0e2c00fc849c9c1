"""The tokens that the retriever reads of a tool or a request. Training and the runtime share them."""

import re
import string
from collections.abc import Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from victor_edge.decisions.catalog import Tool
from victor_edge.decisions.text import squeeze
from victor_edge.decisions.tool_selection import FILLERS, spaced
from victor_edge.model.tokenizer import build_tokenizer

REQUEST_TOKENS = 112
_TAIL_TOKENS = 32
_TOOL_TOKENS, _ARGUMENT_TOKENS = 48, 16
_CLAUSE_BREAK = re.compile(r"(?<=[.?!;,])\s+|\n+|\s+(?=(?:and|also|then|plus|as well as|along with)\b)", re.I)
_JOINER = re.compile(r"(?:and|also|then|plus|as well as|along with)\b", re.I)
_LEAST_WORDS = 2


class Piece(NamedTuple):
    text: str
    ids: list[int]


class Reader:
    def __init__(self, metadata: Mapping[str, Any]) -> None:
        self._tokenizer = build_tokenizer(metadata)
        self._first, self._last = (metadata[f"tokenizer.ggml.{name}_token_id"] for name in ("bos", "seperator"))
        self.fillers = {self._first, self._last, *self._ids(" ".join([*FILLERS, *string.punctuation]))}
        """Tokens that carry no meaning of their own."""

    def framed(self, ids: list[int]) -> list[int]:
        return [self._first, *ids, self._last]

    def tool(self, tool: Tool) -> Piece:
        name, description, arguments = _parts(tool)
        ids = self._ids(f"{name}: {description[:400]}")[:_TOOL_TOKENS]
        if arguments:
            ids += self._ids(f"({arguments})")[:_ARGUMENT_TOKENS]
        return Piece(words_of(tool), ids)

    def name(self, tool: Tool) -> list[int]:
        return self.whole(spaced(tool.name[:200])).ids

    def whole(self, text: str) -> Piece:
        return Piece(text, self._ids(text)[:REQUEST_TOKENS])

    def clauses(self, text: str) -> tuple[list[Piece], float]:
        """A request in pieces that may each need a tool, and the share of it that fits. The middle is dropped."""
        texts = _split(text)
        tokens = [self._ids(piece) for piece in texts]
        length = sum(map(len, tokens))
        gap = range(REQUEST_TOKENS - _TAIL_TOKENS, length - _TAIL_TOKENS)
        starts = accumulate(map(len, tokens), initial=0)
        pieces = [
            Piece(piece, [token for place, token in enumerate(ids, start) if place not in gap])
            for piece, ids, start in zip(texts, tokens, starts, strict=False)
        ]
        return pieces, REQUEST_TOKENS / max(length, REQUEST_TOKENS)

    def knows(self, word: str) -> bool:
        return len(self._ids(word)) == 1

    def _ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(squeeze(text), add_special_tokens=False).ids


def words_of(tool: Tool) -> str:
    return " ".join(_parts(tool))


def _parts(tool: Tool) -> tuple[str, str, str]:
    arguments = ", ".join(spaced(str(argument)[:50]) for argument in tool.arguments[:8])
    return spaced(tool.name[:200]), tool.description[:1000], arguments


def _split(text: str) -> list[str]:
    """A word or two beside a comma, as in "Paris, France", stay with their neighbour."""
    pieces: list[str] = []
    for piece in _CLAUSE_BREAK.split(text):
        after_comma = pieces and pieces[-1].endswith(",") and not _JOINER.match(piece)
        if after_comma and min(len(piece.split()), len(pieces[-1].split())) <= _LEAST_WORDS:
            pieces[-1] += f" {piece}"
        else:
            pieces.append(piece)
    return pieces
