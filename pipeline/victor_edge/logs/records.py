"""The JSON records of a file, whether it holds one on each line or whole documents."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from victor_edge.files import InputError
from victor_edge.files.lines import MAX_LINE_BYTES, parse_object, read_lines
from victor_edge.files.text import read_text
from victor_edge.logs.finding import LINES, log_format
from victor_edge.logs.progress import Progress
from victor_edge.logs.skipped import Skipped

MAX_DOCUMENT_BYTES = 256 * 2**20

_SPACE = re.compile(r"\s*")


def read_records(path: Path, skipped: Skipped, progress: Progress) -> Iterator[tuple[str, Any]]:
    """Each record with its place in the file. A line or an item that is a list is one conversation's messages."""
    lines = read_lines(path)
    try:
        for count, (number, line) in enumerate(lines):
            progress.advance(len(line))
            if count == 0 and _opens_document(path, line):
                yield from _documents(path, _whole_text(path, line, lines))
                return
            try:
                yield f":{number}", _parse_line(line)
            except ValueError as error:
                skipped.add(f"{path}:{number}: {error}")
    except InputError as error:
        skipped.add(str(error))


def _opens_document(path: Path, line: bytes) -> bool:
    line = line.strip()
    if log_format(path) in LINES:
        return line in (b"{", b"[")
    return not (line.startswith(b"{") and line.endswith(b"}") and len(line) < MAX_LINE_BYTES)


def _parse_line(line: bytes) -> Any:
    if line.startswith(b"["):
        line = b'{"messages":%b}' % line
    try:
        return from_json(line)
    except ValueError:
        # Half as fast, but it forgives more, and names the cause of what it cannot.
        return parse_object(line)


def _whole_text(path: Path, first: bytes, lines: Iterator[tuple[int, bytes]]) -> str:
    if path.is_file():
        return read_text(path, MAX_DOCUMENT_BYTES)
    data = bytearray(first)  # A pipe cannot be read again.
    for _, line in lines:
        data += line
        if len(data) > MAX_DOCUMENT_BYTES:
            raise InputError(f"{path}: one JSON document of over {MAX_DOCUMENT_BYTES >> 20} MB; save it as JSON Lines")
    return data.decode(errors="replace")


def _documents(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Several may follow each other, as `jq` prints them. A list that stands alone holds records."""
    decoder, end = json.JSONDecoder(strict=False), 0
    text, several = text.strip(), False
    while end < len(text):
        space = _SPACE.match(text, end)
        try:
            document, end = decoder.raw_decode(text, space.end() if space else end)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: not JSON: {error}") from None
        if isinstance(document, list) and (several or end < len(text)):
            document = {"messages": document}
        several = True
        if not isinstance(document, list):
            yield "", document
            continue
        for number, item in enumerate(document, 1):
            yield f", item {number}", {"messages": item} if isinstance(item, list) else item
