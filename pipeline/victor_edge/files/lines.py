"""JSON Lines, plain or compressed, read as a stream."""

import codecs
import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from io import BufferedReader, TextIOWrapper
from pathlib import Path
from typing import IO, Any

from pydantic_core import from_json

from victor_edge.files import InputError
from victor_edge.files.atomic import replacing
from victor_edge.files.compression import STDIN, format_of, is_compressed, open_as, open_bytes
from victor_edge.files.text import UNKNOWN_ENCODING, encoding_of, is_wide

MAX_LINE_BYTES = 32 * 2**20

_log = logging.getLogger(__name__)


def is_plain_file(path: Path) -> bool:
    """Whether the path is no stream or folder, and its name promises no compression."""
    return path != STDIN and format_of(path) == path.suffix.lower() and (path.is_file() or not path.exists())


def read_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, as UTF-8 and with its number. Of an overlong line only the start is held."""
    with open_bytes(path) as file:
        readline = _line_reader(file)
        legacy_encoding = None
        for number, line in enumerate(iter(readline, b""), 1):
            rest = line
            while len(rest) > MAX_LINE_BYTES and not rest.endswith(b"\n"):
                rest = readline()
            if not line.isascii():
                line = line.removeprefix(codecs.BOM_UTF8)
                if len(line) <= MAX_LINE_BYTES and not _is_utf8(line):
                    # A line in no known encoding stays as it is, for `parse_object` to name.
                    with suppress(ValueError):
                        legacy_encoding = legacy_encoding or encoding_of(line)
                        line = line.decode(legacy_encoding).encode()
            if line and not line.isspace():
                yield number, line


def parse_object(line: bytes) -> dict[str, Any]:
    """Raises ValueError, naming the cause."""
    if len(line) > MAX_LINE_BYTES:
        raise ValueError(f"the line is longer than {MAX_LINE_BYTES >> 20} MB")
    try:
        value = json.loads(line.decode().removeprefix("\ufeff"), strict=False)
    except UnicodeDecodeError:
        raise ValueError(UNKNOWN_ENCODING) from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON: {error.msg} at column {error.colno}; expected one object on each line") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    if not isinstance(value, dict):
        raise ValueError("expected one JSON object on each line")
    return value


def is_torn(line: bytes) -> bool:
    """Whether the line is the start of a JSON object without a line break, as a kill or a full disk leaves it."""
    if line.endswith(b"\n") or not line.startswith((b"{", b"\0")):
        return False
    try:
        from_json(line.rstrip(b"\0").decode(errors="replace"))
    except ValueError as error:
        return str(error).startswith("EOF")
    return False


def read_objects(path: Path, torn: Callable[[bytes], bool] = is_torn) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line number. A torn line is skipped with a warning; any other bad line raises InputError."""
    for number, line in read_lines(path):
        try:
            yield number, parse_object(line)
        except ValueError as error:
            if len(line) > MAX_LINE_BYTES or not torn(line):
                raise InputError(f"{path}:{number}: {error}") from None
            _log.warning("%s:%d: skipped a line that was cut off", path, number)


def json_line(item: dict[str, Any]) -> bytes:
    # The error handler writes a lone surrogate as its JSON escape.
    return json.dumps(item, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def write_objects(path: Path, objects: Iterable[dict[str, Any]]) -> None:
    """Replaces the file unchecked, so it is for our own folders. A path that a user names needs `outputs.writing`."""
    with replacing(path, private=True) as draft, open_as(draft, path.suffix, "wb") as file:
        file.writelines(map(json_line, objects))


def check_appendable(path: Path) -> None:
    """Raises InputError unless UTF-8 lines can be added to the file."""
    if is_compressed(path):
        raise InputError(f"{path}: lines can only be added to a plain file, not to a compressed one")
    if path.is_file():
        with open_bytes(path) as file:
            if is_wide(file.read(4)):
                raise InputError(f"{path}: lines cannot be added to UTF-16 text; save the file as UTF-8")


def end_last_line(file: IO[bytes]) -> None:
    """Readies a file opened with "a+b" for more lines: drops a torn last line, and ends a whole one."""
    start = size = file.seek(0, os.SEEK_END)
    tail = b""
    while start and b"\n" not in tail:
        start = max(0, start - max(4096, len(tail)))
        file.seek(start)
        tail = file.read(size - start)
    last = tail.rpartition(b"\n")[2]
    if is_torn(last):
        file.truncate(size - len(last))
    elif last:
        file.write(b"\n")
    file.seek(0, os.SEEK_END)


def _line_reader(file: BufferedReader) -> Callable[[], bytes]:
    start = file.peek(4)
    if not is_wide(start):
        return lambda: file.readline(MAX_LINE_BYTES + 1)
    text = TextIOWrapper(file, encoding_of(start), errors="replace", newline="\n")
    return lambda: text.readline(MAX_LINE_BYTES + 1).encode()


def _is_utf8(line: bytes) -> bool:
    try:
        # The end of a torn line may be half a character.
        codecs.utf_8_decode(line, "strict", False)
    except UnicodeDecodeError:
        return False
    return True
