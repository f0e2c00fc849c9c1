"""JSON Lines, plain or compressed."""

import gzip
import json
import lzma
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO, Any

from victor_edge.files import InputError
from victor_edge.files.atomic import replacing

MAX_LINE_BYTES = 32 * 2**20
STDIN = Path("-")

_OPENERS: dict[str, Callable[..., Any]] = {".xz": lzma.open, ".gz": gzip.open}


def open_bytes(path: Path) -> AbstractContextManager[IO[bytes]]:
    return nullcontext(sys.stdin.buffer) if path == STDIN else _OPENERS.get(path.suffix.lower(), open)(path, "rb")


def format_of(path: Path) -> str:
    """The suffix that names a file's format: `.jsonl` for `train.JSONL.xz`."""
    return (path.with_suffix("") if path.suffix.lower() in _OPENERS else path).suffix.lower()


def is_plain_file(path: Path) -> bool:
    """Whether what we write under this name can be read back: it is no stream, and promises no compression."""
    return path != STDIN and format_of(path) == path.suffix.lower() and (path.is_file() or not path.exists())


def read_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, with its number. Only the start of an overlong line is held in memory."""
    try:
        with open_bytes(path) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
                rest = line
                while len(rest) > MAX_LINE_BYTES and not rest.endswith(b"\n"):
                    rest = file.readline(MAX_LINE_BYTES + 1)
                if line.strip(b"\xef\xbb\xbf \t\r\n"):
                    yield number, line
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def parse_object(line: bytes) -> dict[str, Any]:
    """Raises ValueError, naming the cause."""
    if len(line) > MAX_LINE_BYTES:
        raise ValueError(f"the line is longer than {MAX_LINE_BYTES >> 20} MB")
    try:
        value = json.loads(line.decode("utf-8-sig"), strict=False)
    except UnicodeDecodeError:
        raise ValueError("not UTF-8 text; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON: {error.msg} at column {error.colno}; expected one object on each line") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    if not isinstance(value, dict):
        raise ValueError("expected one JSON object on each line")
    return value


def read_objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object with its line number. Stops at the first bad line."""
    for number, line in read_lines(path):
        try:
            yield number, parse_object(line)
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None


def write_objects(path: Path, objects: Iterable[dict[str, Any]]) -> None:
    # The error handler writes a lone surrogate as its JSON escape.
    with replacing(path, private=True) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
        file.writelines(json.dumps(item, ensure_ascii=False) + "\n" for item in objects)
