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

from victor_edge.files import InputError
from victor_edge.files.atomic import replacing
from victor_edge.files.compression import format_of
from victor_edge.files.examples import FORMAT_VERSION, Example, is_torn_example
from victor_edge.files.hub import DATASET_FORMATS
from victor_edge.files.lines import is_plain_file, read_objects
from victor_edge.files.outputs import locked
from victor_edge.files.tables import TABLE_FORMATS
from victor_edge.logs.moments import LoggedMoment
from victor_edge.logs.weak_labels import WEAK_ORIGINS
from victor_edge.logs.windows import WHOLE_STEPS, steps_json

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

    def add_example(self, example: Example) -> None:
        context = _json(example.context.model_dump(exclude_none=True))
        digest = _digest(context)
        id = example.id or digest
        notes = example.notes() | {"id": id, "group": example.group or example.source or id}
        if self._admits(example.decision.name, digest, notes, fresh=True):
            self._write(_line(example.decision.name, context, _ending(notes)))

    def add_moment(self, moment: LoggedMoment, group: str, source: str) -> None:
        """Adds an example for each decision about the moment."""
        if self._holds_with_six_steps(moment):
            return
        digest = _digest(moment.context)
        shared = {"group": group, "source": source, "id": digest}
        unlabelled = _ending(shared)
        for decision in moment.decisions:
            label = moment.labels.get(decision)
            notes = label._asdict() | shared if label else shared
            if self._admits(decision, digest, notes, fresh=True):
                self._write(_line(decision, moment.context, _ending(notes) if label else unlabelled))

    def keep(self, line: dict[str, Any]) -> None:
        """Takes over a line of an earlier run as it is, whoever has edited it since."""
        self._admits(str(line["decision_type"]), _digest(_json(line["input"])), line, fresh=False)
        self._write(_json(line) + b"\n")
        self._earlier_lines += 1

    def counts(self) -> dict[str, Count]:
        rows = self.index.execute(
            "SELECT decision, count(*), sum(rank > 0), sum(rank > 1) FROM kept GROUP BY decision ORDER BY decision"
        )
        return {name: Count(examples, self._new[name], *labels) for name, examples, *labels in rows}

    def _holds_with_six_steps(self, moment: LoggedMoment) -> bool:
        """Whether the file held this moment as version 0.2 wrote it, which may have been labelled since."""
        if not self._earlier_lines or not moment.window or len(moment.window) <= WHOLE_STEPS:
            return False
        digest = _digest(steps_json(moment.window[-WHOLE_STEPS:]))
        key = _key(moment.decisions[0], digest, digest)
        found = self.index.execute("SELECT 1 FROM kept WHERE key = ? AND line < ?", (key, self._earlier_lines))
        return found.fetchone() is not None

    def _admits(self, decision: str, digest: str, notes: dict[str, Any], fresh: bool) -> bool:
        """Whether the line is to be written. If it replaces another, that one is noted for dropping."""
        key = _key(decision, str(notes.get("id", digest)), digest)
        output = _json(notes["output"]).decode() if notes.get("output") else ""
        rank = _rank(notes) if output else _UNLABELLED
        maker = f"{notes.get('origin')} {notes.get('group')}" if output else ""
        row = (key, decision, self.lines, rank, output, maker, int(fresh))
        if self.index.execute("INSERT OR IGNORE INTO kept VALUES (?, ?, ?, ?, ?, ?, ?)", row).rowcount:
            self._new[decision] += fresh
            return True
        if not output or not fresh:
            return False
        found = self.index.execute("SELECT line, rank, output, maker, fresh FROM kept WHERE key = ?", (key,))
        line, kept_rank, kept_output, kept_maker, kept_fresh = found.fetchone()
        if rank != kept_rank or output == kept_output:
            replaces = rank > kept_rank
        elif notes.get("origin") in WEAK_ORIGINS:
            replaces = maker == kept_maker and not kept_fresh and _adds_tools(notes["output"], json.loads(kept_output))
        else:
            # Among equals the first of this run wins, or the last correction, so that another run ends the same.
            replaces = rank == _CORRECTED or not kept_fresh
        if replaces:
            self.index.execute("INSERT INTO replaced VALUES (?)", (line,))
            self.index.execute("REPLACE INTO kept VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        else:
            self.index.execute("UPDATE kept SET fresh = 1 WHERE key = ? AND rank = ?", (key, rank))
        return replaces

    def _write(self, line: bytes) -> None:
        self.file.write(line)
        self.lines += 1


@contextmanager
def collection_at(path: Path) -> Iterator[Collection]:
    """The file changes only if the block ends well. Another run into the same file waits for this one."""
    if not is_plain_file(path) or format_of(path) in (*TABLE_FORMATS, *DATASET_FORMATS):
        raise InputError(f"{path}: the examples go into a plain file, such as moments.jsonl")
    with locked(path), replacing(path, private=True) as draft, closing(sqlite3.connect("")) as index:
        index.execute("PRAGMA journal_mode = OFF")
        index.execute("CREATE TABLE kept (key INTEGER PRIMARY KEY, decision, line, rank, output, maker, fresh)")
        index.execute("CREATE TABLE replaced (line INTEGER PRIMARY KEY)")
        with draft.open("wb", _BUFFER_BYTES) as file:
            collection = Collection(file, index)
            for number, line in read_objects(path, is_torn_example) if path.exists() else ():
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


def _line(decision: str, context: bytes, ending: bytes) -> bytes:
    return b'{"decision_type":%b,"input":%b,%b\n' % (_json(decision), context, ending)


def _ending(notes: dict[str, Any]) -> bytes:
    """What follows the input in a line."""
    return _json(notes | {"format_version": FORMAT_VERSION}).removeprefix(b"{")


def _rank(notes: dict[str, Any]) -> int:
    return _CORRECTED if notes.get("origin") == "correction" or notes.get("rejected") else _LABELLED


def _adds_tools(new: dict[str, Any], old: Any) -> bool:
    """Whether a turn has gone on to more tools. In no other case does a weak label replace a label."""
    tools = old.get("tools") if isinstance(old, dict) else None
    return isinstance(tools, list) and new.get("tools", [])[: len(tools)] == tools


def _key(decision: str, id: str, digest: str) -> int:
    """64 bits: a number is the quickest key for SQLite."""
    return hash((decision, id, digest))


def _digest(context: bytes) -> str:
    """A moment is named by its content, so that a copy of a log, or a resumed session, adds nothing."""
    return sha256(context).hexdigest()[:20]


def _json(value: Any) -> bytes:
    try:
        return to_json(value, inf_nan_mode="null")
    except PydanticSerializationError:
        return json.dumps(value, separators=(",", ":")).encode()
