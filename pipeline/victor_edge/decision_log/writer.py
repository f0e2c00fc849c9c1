"""Writing the decision log without delaying a decision."""

import atexit
import json
import math
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from enum import Enum
from pathlib import Path
from typing import Any
from weakref import WeakSet

from pydantic import BaseModel

from victor_edge.decision_log.records import FORMAT, FORMAT_VERSION, SIGNATURE, Record, digest, parse_records
from victor_edge.decision_log.rotation import RotatingFile
from victor_edge.decisions import BUILT_IN, Decisions
from victor_edge.decisions.base import Context
from victor_edge.decisions.catalog import Tool
from victor_edge.decisions.result import DecisionResult
from victor_edge.decisions.text import ends
from victor_edge.files.examples import parse_example
from victor_edge.files.lines import read_lines
from victor_edge.files.redaction import redact_json

_KEPT_CHARS = 1000
"""Of each end of a text: about twice what the model reads."""
_DESCRIBED_TOOLS = 100
_MOST_WAITING = 10_000
_PAUSE_SECONDS = 0.02
_INLINE_CATALOG_CHARS = 2000


class LogWriter:
    """Writes from a thread of its own, except in `correct`, `flush` and a pool's worker. Only `correct` raises."""

    def __init__(self, path: Path, max_mb: float = math.inf, warn: Callable[[str], object] = str) -> None:
        self.path = path.expanduser().resolve()
        self._file = RotatingFile(self.path, max_mb * 1e6, warn)
        self._file.check()
        self._warn = warn
        self._start()
        _WRITERS.add(self)

    def decision(self, result: DecisionResult, context: Context, conversation: object, host_answer: object) -> None:
        group = f"{self._run} {time.time() // 86400}" if conversation is None else conversation
        answer = result.output.model_dump(exclude={"confidence"})
        verdict = {"confidence": result.confidence, "source": result.source, "latency_ms": round(result.latency_ms, 3)}
        about = {"decision_type": result.decision_type, "group": digest(str(group)), "input": context}
        self.note("decision", result.id, **about, answer=answer, **verdict, error=result.error, host=host_answer)

    def note(self, kind: str, decision_id: str | None, **fields: Any) -> None:
        try:
            if len(self._waiting) >= _MOST_WAITING:
                raise OverflowError("records come faster than they can be written")
            # A wide cut for now: a secret that is cut in two would no longer be recognized.
            self._waiting.append((kind, decision_id, time.time(), _excerpt(fields, 8 * _KEPT_CHARS)))
            if _is_pool_worker():
                self.flush()
            else:
                # A process waits for its last records, but once it is leaving, new writers must not hold it up.
                self._wake(daemon=not threading.main_thread().is_alive())
        except Exception as error:
            self._warn(f"a record was not logged: {error}")

    def correct(self, decision_id: str, output: Any, decisions: Decisions = BUILT_IN) -> None:
        """The record repeats the decision, so that it stays whole when the decision's own line is trimmed."""
        self.flush()
        record = self._find(decision_id)
        if not record:
            raise ValueError(f"{self.path} holds no decision with the id {decision_id!r}")
        example = parse_example(record | {"output": output}, decisions)
        if not example.output:
            raise ValueError("a correction needs at least one field of the answer")
        if not example.decision.learned:
            example.decision.labels(example.output)
            example.decision.answer(**example.decision.default | example.output)
        kept = {key: record[key] for key in ("decision_type", "group", "input", "answer")}
        self._file.append([_line("correction", decision_id, time.time(), kept | {"output": example.output})])

    def flush(self) -> None:
        try:
            with self._flushing:
                if self._waiting:
                    self._file.append(self._take_waiting())
        except Exception as error:
            self._catalogs.clear()
            self._warn(f"a record was not logged: {error}")

    def _start(self) -> None:
        self._catalogs: set[str] = set()
        self._last_inode = self._last_size = 0
        self._run = os.urandom(8).hex()
        self._waiting: deque[tuple[str, str | None, float, Record]] = deque()
        self._awake, self._flushing = threading.Lock(), threading.Lock()

    def _take_waiting(self) -> list[bytes]:
        self._forget_lost_catalogs()
        lines = []
        for _ in range(len(self._waiting)):
            kind, decision_id, moment, fields = self._waiting.popleft()
            tools = fields.get("input", {}).get("available_tools")
            if tools and isinstance(tools[0], dict) and len(str(tools)) > _INLINE_CATALOG_CHARS:
                # The same descriptions in every record would fill the log within a thousand decisions.
                fields["input"]["available_tools"] = [tool["name"] for tool in tools]
                fields["catalog"] = digest(tools)
                if fields["catalog"] not in self._catalogs:
                    self._catalogs.add(fields["catalog"])
                    lines.append(_line("catalog", fields["catalog"], moment, {"tools": tools}))
            lines.append(_line(kind, decision_id, moment, fields))
        return lines

    def _forget_lost_catalogs(self) -> None:
        """A file that was trimmed or removed may no longer hold the catalogs that were written to it."""
        status = self.path.stat() if self.path.exists() else None
        inode, size = (status.st_ino, status.st_size) if status else (0, 0)
        if not size or size < self._last_size or inode != self._last_inode:
            self._catalogs.clear()
        self._last_inode, self._last_size = inode, size

    def _wake(self, daemon: bool) -> None:
        if self._waiting and self._awake.acquire(blocking=False):
            try:
                threading.Thread(target=self._write, name="victor-edge-log", daemon=daemon).start()
            except RuntimeError:
                self._awake.release()  # No thread to be had: the next record or the exit tries again.

    def _write(self) -> None:
        time.sleep(_PAUSE_SECONDS)  # Lets the decision return first, and gathers its neighbours into one write.
        self.flush()
        self._awake.release()
        if threading.main_thread().is_alive():
            self._wake(daemon=False)
        else:
            self.flush()  # A child of `multiprocessing` runs no exit handlers.

    def _find(self, decision_id: str) -> Record | None:
        if not self.path.exists():
            return None
        mark = f'"id": {json.dumps(decision_id)}'.encode()
        catalog = SIGNATURE + b"catalog"
        lines = ((number, line) for number, line in read_lines(self.path) if mark in line or line.startswith(catalog))
        records = (record for _, record in parse_records(lines))
        return next((record for record in records if record["id"] == decision_id and "answer" in record), None)


_WRITERS: WeakSet[LogWriter] = WeakSet()


def _on_all(action: Callable[[LogWriter], None]) -> None:
    for writer in list(_WRITERS):
        action(writer)


atexit.register(_on_all, LogWriter.flush)
if hasattr(os, "register_at_fork"):
    # The waiting records are the parent's to write, and its locks may be held.
    os.register_at_fork(after_in_child=lambda: _on_all(LogWriter._start))


def _is_pool_worker() -> bool:
    """A pool kills its workers without notice, so they cannot put writing off."""
    multiprocessing = sys.modules.get("multiprocessing.process")
    return multiprocessing is not None and multiprocessing.current_process().daemon


def _excerpt(value: Any, chars: int) -> Any:
    """A copy in JSON's types, which later changes by the host cannot reach, with the ends of each text."""
    if isinstance(value, str):
        return ends(value, chars, chars)
    if isinstance(value, Enum):
        return _excerpt(value.value, chars)
    if isinstance(value, BaseModel):
        return {key: _excerpt(item, chars) for key, item in vars(value).items() if item is not None}
    if isinstance(value, dict):
        return {str(key): _excerpt(item, chars) for key, item in value.items()}
    if not isinstance(value, list | tuple):
        return value if isinstance(value, int | float | None) else _excerpt(str(value), chars)
    if value and isinstance(value[0], Tool):
        described = len(value) <= _DESCRIBED_TOOLS
        value = [{"name": tool.name, "description": tool.description} if described else tool.name for tool in value]
    return [_excerpt(item, chars) for item in value]


def _line(kind: str, decision_id: str | None, moment: float, fields: Record) -> bytes:
    when = datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")
    header = {"format": FORMAT, "kind": kind, "format_version": FORMAT_VERSION, "id": decision_id, "time": when}
    known = {key: value for key, value in fields.items() if value is not None}
    return json.dumps(header | _excerpt(redact_json(known), _KEPT_CHARS), default=str).encode() + b"\n"
