"""Keeping forks and the interpreter's exit out of the middle of a call into an engine.

A fork would copy the engine's locks while they are held. At exit, a daemon thread that comes back from C++ aborts
the process. Both therefore wait for the calls that are under way, and hold new ones back.
"""

import atexit
import os
import threading
import time

_POLL_SECONDS = 0.001
_LONGEST_WAIT_SECONDS = 5


class _NativeCall:
    def __init__(self) -> None:
        self._reset()

    def __enter__(self) -> None:
        with self._entrance:
            self._inside.append(None)

    def __exit__(self, *exception: object) -> None:
        self._inside.pop()

    def _reset(self) -> None:
        # Reentrant, so that the thread that runs the host's other exit handlers can still decide.
        self._entrance = threading.RLock()
        self._inside: list[None] = []

    def _hold_back(self) -> None:
        self._entrance.acquire()
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while self._inside and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def _let_in(self) -> None:
        self._entrance.release()


native_call = _NativeCall()
"""Wrap each call in `with native_call:`."""

atexit.register(native_call._hold_back)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=native_call._hold_back, after_in_parent=native_call._let_in, after_in_child=native_call._reset
    )
