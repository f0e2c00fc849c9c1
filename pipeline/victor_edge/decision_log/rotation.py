"""The decision log's file: private, bounded, and appended to by several processes."""

import math
import os
import re
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from victor_edge.decision_log.records import SIGNATURE
from victor_edge.files import InputError
from victor_edge.files.atomic import replacing
from victor_edge.files.lines import check_appendable
from victor_edge.files.outputs import locked

_LOCK_SECONDS = 5
_KEPT_SHARE = 0.75
"""Of the limit, after trimming."""
_NEWEST_SHARE = 0.1
"""Of the limit: kept for the newest plain records however many labels there are, since theirs may yet come."""
_HEADER = re.compile(re.escape(SIGNATURE) + rb'(?P<kind>\w+)", "format_version": \d+, "id": (?P<id>"[^"]*"|null)')
_CATALOG = re.compile(rb', "catalog": ("\w+")\}\s*$')


class _Line(NamedTuple):
    number: int
    size: int
    kind: bytes
    id: bytes
    catalog: bytes | None


@dataclass(frozen=True)
class RotatingFile:
    path: Path
    max_bytes: float = math.inf
    warn: Callable[[str], object] = str
    """Is told when records are dropped."""

    def append(self, lines: list[bytes]) -> None:
        """Each line ends with a line break. Raises ValueError, after writing the others, if one is too long."""
        waiting = deque(line for line in lines if len(line) <= self.max_bytes * (1 - _KEPT_SHARE))
        too_long = len(waiting) < len(lines)
        self.check()
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self.path, _LOCK_SECONDS):
            while not self._fill(waiting):
                self._trim(waiting)
        if too_long:
            raise ValueError("a record may take at most a quarter of the log's size")

    def check(self) -> None:
        """Raises InputError if the path holds something else."""
        if self.path.exists() and not (self.path.is_file() and self._is_ours()):
            raise InputError(f"{self.path}: this is not a decision log; name a new file")
        check_appendable(self.path)

    def _is_ours(self) -> bool:
        with self.path.open("rb") as file:
            # A kill may have torn the first line.
            start = file.readline(len(SIGNATURE) + 3).removeprefix(b"\xef\xbb\xbf").rstrip(b"\n")
            return SIGNATURE.startswith(start[: len(SIGNATURE)]) and bool(start or not file.read(1))

    def _fill(self, waiting: deque[bytes]) -> bool:
        """Writes lines while there is room, and says whether that was all."""
        with _open_privately(self.path) as file:
            # A line that a kill left unfinished must not spoil the next.
            if file.tell():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":
                    file.write(b"\n")
            size = file.tell()
            while waiting and size + len(waiting[0]) <= self.max_bytes:
                size += file.write(waiting.popleft())
        return not waiting

    def _trim(self, waiting: Iterable[bytes]) -> None:
        """Drops the oldest plain records, then the oldest labelled ones, and corrections last."""
        with self.path.open("rb") as file:
            lines = _parse(file)
        kept = _choose(lines, _parse(waiting), self.max_bytes)
        with replacing(self.path) as draft, self.path.open("rb") as old, _open_privately(draft) as new:
            new.writelines(line for number, line in enumerate(old) if number in kept)
        lost_labels = any(line.kind not in (b"decision", b"catalog") and line.number not in kept for line in lines)
        lost = "labels" if lost_labels else "unlabelled decisions"
        self.warn(f"{self.path} is full, so its oldest {lost} are dropped; collect them, or raise log_max_mb")


def _open_privately(path: Path) -> IO[bytes]:
    path.touch(0o600)
    path.chmod(0o600)
    return path.open("a+b")


def _parse(lines: Iterable[bytes]) -> list[_Line]:
    """What trimming needs to know of each record, which is far quicker to get than its JSON."""
    parsed = []
    for number, line in enumerate(lines):
        if header := _HEADER.search(line, 0, 200):
            catalog = _CATALOG.search(line[-50:])
            parsed.append(_Line(number, len(line), header["kind"], header["id"], catalog[1] if catalog else None))
    return parsed


def _choose(lines: list[_Line], waiting: list[_Line], max_bytes: float) -> set[int]:
    """The numbers of the lines to keep. A label stays or goes with its decision, and a catalog with its last user."""
    labelled_ids = {line.id for line in [*lines, *waiting] if line.kind in (b"tools", b"stop")}
    catalogs = {line.id: line for line in reversed(lines) if line.kind == b"catalog"}
    awaited = [[catalogs[id]] for id in {line.catalog for line in waiting} if id and id in catalogs]
    corrections, plain = [], []
    labelled: dict[bytes, list[_Line]] = {}
    for line in lines:
        if line.kind == b"correction":
            corrections.append([line])
        elif line.id in labelled_ids:
            labelled.setdefault(line.id, []).append(line)
        elif line.kind != b"catalog":
            plain.append([line])
    kept: dict[int, int] = {}
    size = 0
    for_labels = _KEPT_SHARE - _NEWEST_SHARE
    by_rank = [(corrections, for_labels), (list(labelled.values()), for_labels), (plain + awaited, _KEPT_SHARE)]
    for groups, share in by_rank:
        for group in reversed(groups):
            needed = [*group, *(catalogs[line.catalog] for line in group if line.catalog in catalogs)]
            added = {line.number: line.size for line in needed if line.number not in kept}
            if size + sum(added.values()) > share * max_bytes:
                break
            kept |= added
            size += sum(added.values())
    return set(kept)
