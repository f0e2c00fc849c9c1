"""The rule for every output: under a lock, and never in place of a file that holds something else."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from victor_edge.files import InputError
from victor_edge.files.atomic import replacing
from victor_edge.files.compression import STDIN, open_as, open_bytes

_log = logging.getLogger(__name__)
_QUIET_SECONDS = 2


class OutputKind(NamedTuple):
    name: str
    """Completes "this is not ...", as in "an audit report"."""
    recognizes: Callable[[Path], bool]
    """Whether a file that is not empty is an earlier output of this kind. It may raise InputError for no."""


def marked(name: str, mark: bytes) -> OutputKind:
    """The kind of output that has `mark` within its first 4 KB."""

    def has_mark(path: Path) -> bool:
        with open_bytes(path) as file:
            return mark in file.read(4096)

    return OutputKind(name, has_mark)


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def check_output(path: Path, kind: OutputKind) -> None:
    """Raises InputError unless the path is new, empty or an earlier output of this kind. Call it before the work."""
    if path == STDIN or (path.exists() and not path.is_file()):
        raise InputError(f"{path}: the output goes into a plain file")
    refusal = f"this is not {kind.name}, so it is not replaced; name a new file"
    try:
        is_ours = not has_content(path) or kind.recognizes(path)
    except InputError as error:
        raise InputError(f"{error}; {refusal}") from None
    if not is_ours:
        raise InputError(f"{path}: {refusal}")


@contextmanager
def writing(path: Path, kind: OutputKind, private: bool = False) -> Iterator[IO[bytes]]:
    """Yields a file that replaces `path` if the block ends well, compressed if the name says so.

    The lock is held throughout, so the block may read the old file to merge it.
    """
    with locked(path):
        check_output(path, kind)
        with replacing(path, private) as draft, open_as(draft, path.suffix, "wb") as file:
            yield file


@contextmanager
def locked(path: Path, timeout: float | None = None) -> Iterator[None]:
    """Keeps other writers of `path` waiting. It is not re-entrant. Raises TimeoutError after `timeout` seconds."""
    from filelock import FileLock

    if path == STDIN or (path.exists() and not path.is_file()):
        raise InputError(f"{path}: the output goes into a plain file")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    try:
        lock.acquire(_QUIET_SECONDS if timeout is None else timeout, poll_interval=0.005)
    except TimeoutError:
        if timeout is not None:
            raise
        _log.warning("%s: waiting for another process that writes it", path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
