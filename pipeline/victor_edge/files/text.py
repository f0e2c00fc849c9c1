"""Decoding text as people save it: UTF-8, UTF-16 (PowerShell, Excel) or Windows-1252 (Excel)."""

import codecs
import json
from pathlib import Path

from victor_edge.files import InputError
from victor_edge.files.compression import open_bytes

MAX_TEXT_BYTES = 256 * 2**20
UNKNOWN_ENCODING = "not UTF-8, UTF-16 or Windows-1252 text; save the file as UTF-8"

_SAMPLE_BYTES = 2**16
_MOST_GARBLED = 0.2


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A whole file, decompressed and decoded. Raises InputError."""
    with open_bytes(path) as file:
        data = bytearray()
        while len(data) <= max_bytes and (block := file.read(2**20)):
            data += block
    if len(data) > max_bytes:
        raise InputError(f"{path}: the file is larger than {max_bytes >> 20} MB")
    try:
        return decode(bytes(data))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def decode(data: bytes) -> str:
    """The text without its byte order mark. Raises ValueError if the encoding is none that we read."""
    try:
        return data.decode(encoding_of(data)).removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(UNKNOWN_ENCODING) from None


def is_wide(start: bytes) -> bool:
    """Whether text that starts so has two or four bytes a character. A crash may leave zeros in UTF-8 too."""
    has_mark = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    return has_mark or (start[:4].count(0) == 2 and b"\0\0" not in start[:4])


def encoding_of(data: bytes) -> str:
    """Raises ValueError if the bytes make no plausible text in an encoding that we read."""
    if is_wide(data):
        # The first four bytes settle the width and the byte order, where a detector would guess.
        return json.detect_encoding(data)
    try:
        data.decode()
    except UnicodeDecodeError as error:
        start = max(0, error.start - 100)
        return _legacy_encoding(data[start : start + _SAMPLE_BYTES])
    return "utf-8"


def _legacy_encoding(sample: bytes) -> str:
    """Nearly any bytes decode as Windows-1252. The detector says whether that gives text, or another script garbled."""
    from charset_normalizer import from_bytes

    match = from_bytes(sample, cp_isolation=["cp1252"], threshold=_MOST_GARBLED, enable_fallback=False).best()
    if match is None:
        raise ValueError(UNKNOWN_ENCODING)
    return match.encoding
