"""Secrets that their own shape gives away: a known issuer's prefix, or a long random word."""

import re
import string
from collections.abc import Iterator

from victor_edge.files.redaction.values import Span, readability

SHORTEST_TOKEN = 19

# To add an issuer, add how its tokens start. Those whose tokens are long and of mixed case are caught without.
_PREFIXES = """
    sk- xai- pplx- tvly- nvapi- csk- fc- pa- r8_ gsk_ hf_ fw_ jina_ pcsk_ lsv2_ tgp_v1_ e2b_ wandb_v1_ ghp_ gho_
    ghu_ ghs_ ghr_ github_pat_ glpat- glptt- gldt- glrt- ATATT ATBB dckr_pat_ dckr_oat_ npm_ pypi- rubygems_ dop_v1_
    doo_v1_ dor_v1_ dapi hvs. hvb. dp.pt. dp.st. pul- tskey- nfp_ rnd_ fo1_ HRKU- GOCSPX- sbp_ sb_secret_ pscale_pw_
    pscale_tkn_ napi_ npg_ glsa_ glc_ sntrys_ sntryu_ NRAK- phx_ PMAK- lin_api_ ntn_ secret_ figd_ bkua_ sk_
    rk_live_ rk_test_ whsec_ sq0atp- sq0csp- shpat_ shpss_ shpca_ shppa_ xkeysib- key- re_ pat-na1- pat-eu1- xoxa-
    xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp- AIza ya29. AGE-SECRET-KEY-
"""
_BOUNDARY = r"(?:(?<![^\W_])|(?<=\\[nt]))"
_PREFIXED = re.compile(rf"{_BOUNDARY}(?:{'|'.join(map(re.escape, _PREFIXES.split()))})(?P<body>[\w-]{{16,}}+)", re.A)
_SHAPED = re.compile(
    rf"{_BOUNDARY}(?:A[KS]IA[A-Z\d]{{16}}|SK[a-f\d]{{32}}|[a-f\d]{{32}}-us\d\d?|SG\.[\w-]{{16,40}}+\.[\w-]{{16,}}"
    r"|eyJ[\w-]{8,}+(?:\.[\w-]++){0,4}|ya29\.[\w.-]{20,}|xox[a-z]-\d[\w-]{10,}|sk_(?:live|test)_\w{16,})",
    re.A,
)
_RANDOM_RUN = re.compile(r"(?<![\w+/-])[\w+/-]{24,}+", re.A)
_PIECE = re.compile(r"[\w+-]{24,}", re.A)
# Random, but no secret: the ids of calls, messages and the like, and checksums.
_IDENTIFIER = re.compile(
    r"(?:(?:srv)?toolu|tooluse|call|msg|req|resp|run|thread|asst|file|ses|session|prt|chatcmpl|cus|sub|pi|ch|evt|price"
    r"|prod|user|org|tool|PRR?|PVT[A-Z]*|LA|CR|IC?|sha\d+)[_-]"
)
_WORD_CHARACTERS = string.ascii_letters + string.digits + "_-+/."
_AS_WORDS = bytes(ord("w") if chr(byte) in _WORD_CHARACTERS else ord(" ") for byte in range(256))
_LONG_WORD = re.compile(b"w" * SHORTEST_TOKEN + b"w*")
_LETTERS_AND_MARKS = (string.ascii_lowercase + "_-+/.").encode()
_CAPITALS = string.ascii_uppercase.encode()


def tokens(text: str) -> Iterator[Span]:
    """The spans of the tokens in ASCII text.

    Only a long word can be one. With one byte for each character, those are found by a literal search.
    """
    data = text.encode()
    for word in _LONG_WORD.finditer(data.translate(_AS_WORDS)):
        start, end = word.span()
        capitals_and_digits = len(data[start:end].translate(None, _LETTERS_AND_MARKS))
        if capitals_and_digits < 5 and b"k_" not in data[start:end]:
            continue
        yield from (token.span() for token in _SHAPED.finditer(text, start, end))
        for token in _PREFIXED.finditer(text, start, end):
            if readability(token["body"][-30:]) < 0.6 and re.search(r"[A-Za-z\d]{10}", token["body"]):
                yield token.span()
        if capitals_and_digits >= 7:
            yield from _random_runs(text, start, end)


def is_id(word: str) -> bool:
    return _IDENTIFIER.match(word) is not None


def _random_runs(text: str, start: int, end: int) -> Iterator[Span]:
    """Base64 may hold slashes. Where the whole is a path instead, one of its parts may still be random."""
    for run in _RANDOM_RUN.finditer(text, start, end):
        if is_id(run[0]) or text.endswith("h1:", 0, run.start()):
            continue
        if "/" in run[0] and len(run[0]) >= 32 and not re.search("[_-]", run[0]) and _is_random(run[0], 0.4):
            yield run.span()
            continue
        for piece in _PIECE.finditer(text, *run.span()):
            if _is_random(piece[0][-40:], 0.42) and not is_id(piece[0]):
                yield piece.span()


def _is_random(word: str, most_readable: float) -> bool:
    """Random Base64 is two fifths capitals and two fifths small letters. Hashes, paths and constants are not."""
    capitals = len(word) - len(word.encode().translate(None, _CAPITALS))
    if not 0.14 < capitals / len(word) < 0.8 or word.isupper():
        return False
    separators = word.count("_") + word.count("-") + word.count("/")
    return separators <= len(word) / 8 and readability(word) < most_readable
