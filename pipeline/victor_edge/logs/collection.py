"""A file of examples that grows with each run and holds nothing twice."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import IO, Any, NamedTuple

from pydantic_core import PydanticSerializationError, to_json

from victor_edge.decisions.base import Context
from victor_edge.files import InputError
from victor_edge.files.atomic import replacing
from victor_edge.files.examples import FORMAT_VERSION, Example
from victor_edge.files.lines import format_of, is_plain_file, read_objects
from victor_edge.files.tables import TABLE_FORMATS

_UNLABELLED, _LABELLED, _CORRECTED = range(3)
_NOTES = ("output", "rejected", "beliefs", "origin", "rationale", "source")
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
    _new: Counter[str] = field(default_factory=Counter)
    _last: tuple[Context | None, bytes, str] = (None, b"", "")

    def add(self, example: Example) -> None:
        if example.context is not self._last[0]:
            context = _json(example.context.model_dump(exclude_none=True))
            self._last = (example.context, context, _digest(context))
        _, context, digest = self._last
        id = example.id or digest
        notes = {key: value for key, value in example.notes().items() if key in _NOTES}
        notes |= {"id": id, "group": example.group or example.source or id}
        if self._admits(example.decision.name, digest, notes, fresh=True):
            rest = _json(notes | {"format_version": FORMAT_VERSION})
            self._write(b'{"decision_type":%b,"input":%b,%b' % (_json(example.decision.name), context, rest[1:]))

    def keep(self, line: dict[str, Any]) -> None:
        """Takes over a line of an earlier run as it is, whoever has edited it since."""
        self._admits(str(line["decision_type"]), _digest(_json(line["input"])), line, fresh=False)
        self._write(_json(line))

    def counts(self) -> dict[str, Count]:
        rows = self.index.execute(
            "SELECT decision, count(*), sum(rank > 0), sum(rank > 1) FROM kept GROUP BY decision ORDER BY decision"
        )
        return {name: Count(examples, self._new[name], *labels) for name, examples, *labels in rows}

    def _admits(self, decision: str, digest: str, notes: dict[str, Any], fresh: bool) -> bool:
        key = sha256(_json([decision, str(notes.get("id", digest)), digest])).digest()[:12]
        output = _json(notes["output"]) if notes.get("output") else None
        corrected = notes.get("origin") == "correction" or notes.get("rejected")
        rank = _UNLABELLED if not output else _CORRECTED if corrected else _LABELLED
        row = (key, decision, self.lines, rank, output, fresh)
        if self.index.execute("INSERT OR IGNORE INTO kept VALUES (?, ?, ?, ?, ?, ?)", row).rowcount:
            self._new[decision] += fresh
            return True
        if not output or not fresh:
            return False
        found = self.index.execute("SELECT line, rank, output, fresh FROM kept WHERE key = ?", (key,))
        line, kept_rank, kept_output, kept_fresh = found.fetchone()
        # Among equals the first of this run wins, or the last correction, so that another run ends the same.
        outranks = rank > kept_rank or (rank == kept_rank and (rank == _CORRECTED or not kept_fresh))
        if outranks and (rank, output) != (kept_rank, kept_output):
            self.index.execute("INSERT INTO replaced VALUES (?)", (line,))
            self.index.execute("REPLACE INTO kept VALUES (?, ?, ?, ?, ?, ?)", row)
            return True
        self.index.execute("UPDATE kept SET fresh = 1 WHERE key = ? AND rank = ?", (key, rank))
        return False

    def _write(self, line: bytes) -> None:
        self.file.write(line + b"\n")
        self.lines += 1


@contextmanager
def collection_at(path: Path) -> Iterator[Collection]:
    """The file changes only if the block ends well."""
    if not is_plain_file(path) or format_of(path) in TABLE_FORMATS:
        raise InputError(f"{path}: the examples go into a plain file, such as moments.jsonl")
    with replacing(path, private=True) as draft, closing(sqlite3.connect("")) as index:
        index.execute("CREATE TABLE kept (key PRIMARY KEY, decision, line, rank, output, fresh) WITHOUT ROWID")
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
    if (dropped := next(numbers, None)) is None:
        return
    with replacing(path, private=True) as draft, path.open("rb", _BUFFER_BYTES) as old, draft.open("wb") as new:
        for number, line in enumerate(old):
            if number == dropped:
                dropped = next(numbers, None)
            else:
                new.write(line)


def _digest(context: bytes) -> str:
    """A moment is named by its content, so that a copy of a log, or a resumed session, adds nothing."""
    return sha256(context).hexdigest()[:20]


def _json(value: Any) -> bytes:
    try:
        return to_json(value, inf_nan_mode="null")
    except PydanticSerializationError:
        return json.dumps(value, separators=(",", ":")).encode()
