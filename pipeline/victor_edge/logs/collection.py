"""A file of examples that grows with each run and holds nothing twice."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from typing import IO, Any, NamedTuple

from pydantic_core import PydanticSerializationError, to_json

from victor_edge.decisions.base import Context
from victor_edge.decisions.history import StepsContext
from victor_edge.files import InputError
from victor_edge.files.atomic import replacing
from victor_edge.files.compression import format_of
from victor_edge.files.examples import FORMAT_VERSION, Example
from victor_edge.files.lines import is_plain_file, read_objects
from victor_edge.files.outputs import locked
from victor_edge.files.tables import TABLE_FORMATS
from victor_edge.logs.weak_labels import WEAK_ORIGINS
from victor_edge.logs.windows import WHOLE_STEPS

_UNLABELLED, _LABELLED, _CORRECTED = range(3)
_BUFFER_BYTES = 2**18


class Count(NamedTuple):
    examples: int = 0
    new: int = 0
    labelled: int = 0
    corrections: int = 0


@dataclass
class Collection:
    """A moment that is there already gives way only to a better label: any beats none, and a correction beats all.

    Its index is a temporary database, so that memory does not grow with the logs.
    """

    file: IO[bytes]
    index: sqlite3.Connection
    lines: int = 0
    _earlier_lines: int = 0
    _new: Counter[str] = field(default_factory=Counter)

    def add(self, examples: Iterable[Example]) -> None:
        for _, alike in groupby(examples, lambda example: id(example.context)):
            about_one_moment = list(alike)
            context = about_one_moment[0].context
            text = _context_json(context)
            digest, narrower = _digest(text), self._narrower_digest(context)
            for example in about_one_moment:
                if not narrower or not self._held_earlier(example, narrower):
                    self._add(example, text, digest)

    def keep(self, line: dict[str, Any]) -> None:
        """Takes over a line of an earlier run as it is, whoever has edited it since."""
        self._admits(str(line["decision_type"]), _digest(_json(line["input"])), line, fresh=False)
        self._write(_json(line))
        self._earlier_lines += 1

    def counts(self) -> dict[str, Count]:
        rows = self.index.execute(
            "SELECT decision, count(*), sum(rank > 0), sum(rank > 1) FROM kept GROUP BY decision ORDER BY decision"
        )
        return {name: Count(examples, self._new[name], *labels) for name, examples, *labels in rows}

    def _add(self, example: Example, context: bytes, digest: str) -> None:
        name, id = example.decision.name, example.id or digest
        notes = example.notes() | {"id": id, "group": example.group or example.source or id}
        if self._admits(name, digest, notes, fresh=True):
            notes["format_version"] = FORMAT_VERSION
            self._write(b'{"decision_type":%b,"input":%b,%b' % (_json(name), context, _json(notes)[1:]))

    def _narrower_digest(self, context: Context) -> str | None:
        """The name that version 0.2, which kept six steps, gave to this moment."""
        if self._earlier_lines and isinstance(context, StepsContext) and len(context.steps) > WHOLE_STEPS:
            return _digest(_context_json(StepsContext(steps=context.steps[-WHOLE_STEPS:])))
        return None

    def _held_earlier(self, example: Example, digest: str) -> bool:
        if example.output or example.id:
            return False
        key = _key(example.decision.name, digest, digest)
        found = self.index.execute("SELECT 1 FROM kept WHERE key = ? AND line < ?", (key, self._earlier_lines))
        return found.fetchone() is not None

    def _admits(self, decision: str, digest: str, notes: dict[str, Any], fresh: bool) -> bool:
        """Whether the line is to be written. If it replaces another, that one is noted for dropping."""
        key = _key(decision, str(notes.get("id", digest)), digest)
        output = _json(notes["output"]) if notes.get("output") else None
        rank = _rank(notes)
        row = (key, decision, self.lines, rank, output, fresh)
        if self.index.execute("INSERT OR IGNORE INTO kept VALUES (?, ?, ?, ?, ?, ?)", row).rowcount:
            self._new[decision] += fresh
            return True
        if not output or not fresh:
            return False
        found = self.index.execute("SELECT line, rank, output, fresh FROM kept WHERE key = ?", (key,))
        line, kept_rank, kept_output, kept_fresh = found.fetchone()
        if rank != kept_rank or output == kept_output:
            replaces = rank > kept_rank
        elif notes.get("origin") in WEAK_ORIGINS:
            replaces = _adds_tools(notes["output"], json.loads(kept_output))
        else:
            # Among equals the first of this run wins, or the last correction, so that another run ends the same.
            replaces = rank == _CORRECTED or not kept_fresh
        if replaces:
            self.index.execute("INSERT INTO replaced VALUES (?)", (line,))
            self.index.execute("REPLACE INTO kept VALUES (?, ?, ?, ?, ?, ?)", row)
        elif notes.get("origin") not in WEAK_ORIGINS:
            self.index.execute("UPDATE kept SET fresh = 1 WHERE key = ? AND rank = ?", (key, rank))
        return replaces

    def _write(self, line: bytes) -> None:
        self.file.write(line + b"\n")
        self.lines += 1


@contextmanager
def collection_at(path: Path) -> Iterator[Collection]:
    """The file changes only if the block ends well. Another run into the same file waits for this one."""
    if not is_plain_file(path) or format_of(path) in TABLE_FORMATS:
        raise InputError(f"{path}: the examples go into a plain file, such as moments.jsonl")
    with locked(path), replacing(path, private=True) as draft, closing(sqlite3.connect("")) as index:
        index.execute("CREATE TABLE kept (key INTEGER PRIMARY KEY, decision, line, rank, output, fresh)")
        index.execute("CREATE TABLE replaced (line INTEGER PRIMARY KEY)")
        with draft.open("wb", _BUFFER_BYTES) as file:
            collection = Collection(file, index)
            for number, line in read_objects(path) if path.exists() else ():
                if "decision_type" not in line or "input" not in line or "format" in line:
                    raise InputError(f"{path}:{number}: not an example, so nothing is added to this file")
                collection.keep(line)
            yield collection
        _drop_lines(draft, (line for (line,) in index.execute("SELECT line FROM replaced ORDER BY line")))


def _drop_lines(path: Path, numbers: Iterator[int]) -> None:
    dropped = next(numbers, None)
    if dropped is None:
        return
    with replacing(path, private=True) as draft, path.open("rb", _BUFFER_BYTES) as old, draft.open("wb") as new:
        for number, line in enumerate(old):
            if number == dropped:
                dropped = next(numbers, None)
            else:
                new.write(line)


def _rank(notes: dict[str, Any]) -> int:
    if not notes.get("output"):
        return _UNLABELLED
    return _CORRECTED if notes.get("origin") == "correction" or notes.get("rejected") else _LABELLED


def _adds_tools(new: dict[str, Any], old: Any) -> bool:
    """Whether a turn has gone on to more tools. In no other case does a weak label replace a label."""
    tools = old.get("tools") if isinstance(old, dict) else None
    return isinstance(tools, list) and new.get("tools", [])[: len(tools)] == tools


def _key(decision: str, id: str, digest: str) -> int:
    """64 bits: a number is the quickest key for SQLite."""
    return hash((decision, id, digest))


def _context_json(context: Context) -> bytes:
    try:
        return context.model_dump_json(exclude_none=True).encode()
    except PydanticSerializationError:
        return _json(context.model_dump(exclude_none=True))


def _digest(context: bytes) -> str:
    """A moment is named by its content, so that a copy of a log, or a resumed session, adds nothing."""
    return sha256(context).hexdigest()[:20]


def _json(value: Any) -> bytes:
    try:
        return to_json(value, inf_nan_mode="null")
    except PydanticSerializationError:
        return json.dumps(value, separators=(",", ":")).encode()
