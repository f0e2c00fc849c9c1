"""Keeping forks and the interpreter's exit out of the middle of a call into an engine.

A fork would copy the engine's locks while they are held. At exit, a daemon thread that comes back from C++ aborts
the process. Both therefore wait for the calls that are under way.
"""

import atexit
import os
import threading
import time

_POLL_SECONDS = 0.001
_LONGEST_WAIT_SECONDS = 5


class _NativeCall:
    def __init__(self) -> None:
        self._exiting_thread: int | None = None
        self.reset()

    def __enter__(self) -> None:
        with self._entrance:
            # The exiting thread goes on to the host's own exit handlers, which may still decide.
            if self._exiting_thread not in (None, threading.get_ident()):
                raise RuntimeError("the process is exiting")
            self._inside.append(None)

    def __exit__(self, *exception: object) -> None:
        self._inside.pop()

    def reset(self) -> None:
        self._entrance = threading.RLock()
        self._inside: list[None] = []

    def pause(self) -> None:
        """Holds new calls back, and waits for those under way."""
        self._entrance.acquire()
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while self._inside and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def resume(self) -> None:
        self._entrance.release()

    def refuse_other_threads(self) -> None:
        self.pause()
        self._exiting_thread = threading.get_ident()
        self.resume()


native_call = _NativeCall()
"""Wrap each call in `with native_call:`."""

atexit.register(native_call.refuse_other_threads)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=native_call.pause, after_in_parent=native_call.resume, after_in_child=native_call.reset)
