"""A private, bounded file of lines that several processes append to."""

import math
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from filelock import FileLock

from victor_edge.files import InputError
from victor_edge.files.atomic import replacing

_LOCK_SECONDS = 5


@dataclass(frozen=True)
class RotatingFile:
    path: Path
    signature: bytes
    """How every line starts. A file that starts otherwise is somebody else's, and is left alone."""
    precious: bytes
    """How the lines start that outlive all others when the file is trimmed."""
    max_bytes: float = math.inf

    def append(self, lines: list[bytes]) -> None:
        """Each line ends with a line break. Raises ValueError, after writing the others, if one is too long."""
        waiting = deque(line for line in lines if len(line) <= self.max_bytes / 4)
        too_long = len(waiting) < len(lines)
        with self._locked():
            while not self._fill(waiting):
                self._trim()
        if too_long:
            raise ValueError("a record may take at most a quarter of the log's size")

    def check(self) -> None:
        """Raises InputError if the path holds something else."""
        if self.path.exists() and not (self.path.is_file() and self._is_ours()):
            raise InputError(f"{self.path}: this is not a decision log; name a new file")

    def _fill(self, waiting: deque[bytes]) -> bool:
        """Writes lines while there is room, and says whether that was all."""
        with self._open(self.path) as file:
            size = self._mend(file)
            while waiting and size + len(waiting[0]) <= self.max_bytes:
                size += file.write(waiting.popleft())
        return not waiting

    def _is_ours(self) -> bool:
        with self.path.open("rb") as file:
            # A kill may have torn the first line.
            start = file.readline(len(self.signature) + 3).removeprefix(b"\xef\xbb\xbf").rstrip(b"\n")
            return self.signature.startswith(start[: len(self.signature)]) and bool(start or not file.read(1))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.check()
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self.path.with_name(f".{self.path.name}.lock"), _LOCK_SECONDS, mode=0o600):
            yield

    @staticmethod
    def _open(path: Path) -> IO[bytes]:
        path.touch(0o600)
        path.chmod(0o600)
        return path.open("a+b")

    @staticmethod
    def _mend(file: IO[bytes]) -> int:
        """Ends a line that a kill left unfinished, so that it does not spoil the next. Returns the file's size."""
        if file.tell():
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                file.write(b"\n")
        return file.tell()

    def _trim(self) -> None:
        """Keeps the newest precious lines, up to a quarter of the limit, and the newest others, up to a half."""
        excess = {True: -self.max_bytes / 4, False: -self.max_bytes / 2}
        with replacing(self.path) as draft, self.path.open("rb") as old, self._open(draft) as new:
            for line in old:
                excess[line.startswith(self.precious)] += len(line)
            old.seek(0)
            for line in old:
                if excess[precious := line.startswith(self.precious)] > 0:
                    excess[precious] -= len(line)
                elif line.startswith(self.signature):
                    new.write(line)
