"""Opening a file that its name says is compressed."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from io import BufferedReader
from pathlib import Path
from typing import Any

from victor_edge.files import InputError

STDIN = Path("-")

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_MODULES = {".gz": "gzip", ".xz": "lzma", ".zst": _ZSTD}
_ERRORS = {".gz": ("zlib", "error"), ".xz": ("lzma", "LZMAError"), ".zst": (_ZSTD, "ZstdError")}


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _MODULES


def format_of(path: Path) -> str:
    """The suffix that names a file's format: `.jsonl` for `train.JSONL.xz`."""
    return (path.with_suffix("") if is_compressed(path) else path).suffix.lower()


def open_as(path: Path, suffix: str, mode: str) -> Any:
    """Opens a binary file with the compression that `suffix` names, if any."""
    module = _MODULES.get(suffix.lower())
    return import_module(module).open(path, mode) if module else path.open(mode)


@contextmanager
def open_bytes(path: Path) -> Iterator[BufferedReader]:
    """Yields the file's bytes, decompressed. Raises InputError if it is missing, unreadable or damaged."""
    errors = [OSError, EOFError]
    if is_compressed(path):
        module, name = _ERRORS[path.suffix.lower()]
        errors.append(getattr(import_module(module), name))
    try:
        with nullcontext(_stdin()) if path == STDIN else open_as(path, path.suffix, "rb") as file:
            yield file
    except tuple(errors) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _stdin() -> Any:
    """A stand-in for standard input, as in a notebook or a test, may be unable to peek."""
    stream: Any = sys.stdin.buffer
    return stream if hasattr(stream, "peek") else BufferedReader(stream)
