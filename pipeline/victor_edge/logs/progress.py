"""Showing how far the reading of logs has come."""

import sys
import time


class Progress:
    """One line on a terminal, redrawn. Elsewhere a new line now and then. A quick run shows nothing."""

    def __init__(self, files: int, shown: bool) -> None:
        self.files_done = 0
        self._files = files
        self._bytes = 0
        self._is_terminal = sys.stderr.isatty()
        self._pause = 0.5 if self._is_terminal else 5
        self._due = time.monotonic() + self._pause if shown else float("inf")
        self._drawn = ""

    def advance(self, size: int) -> None:
        self._bytes += size
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + self._pause
        line = f"Reading file {self.files_done + 1:,} of {self._files:,}: {self._bytes / 1e6:,.0f} MB so far"
        self._drawn = line if self._is_terminal else ""
        sys.stderr.write(line + ("\r" if self._is_terminal else "\n"))

    def close(self) -> None:
        if self._drawn:
            sys.stderr.write(" " * len(self._drawn) + "\r")
