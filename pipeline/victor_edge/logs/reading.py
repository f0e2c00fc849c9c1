"""From files and folders to transcripts and examples, as a stream. What cannot be read is skipped and counted."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from victor_edge.decision_log.records import FORMAT, log_examples
from victor_edge.decisions import BUILT_IN, Decisions
from victor_edge.decisions.names import explain
from victor_edge.files import InputError
from victor_edge.files.examples import Example
from victor_edge.files.lines import STDIN, format_of, parse_object, read_lines
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.excerpts import Excerpts
from victor_edge.logs.formats import read_record
from victor_edge.logs.transcript import Transcript

MAX_DOCUMENT_BYTES = 256 * 2**20

_LINES = (".jsonl", ".ndjson")
_DOCUMENTS = (".json", ".traj")
_ROTATION = re.compile(r"\.(\d{1,9})(?=\.jsonl)|(?<=\.jsonl)\.(\d{1,9})|\.gz$", re.I)
_OUR_FORMAT = re.compile(rb'"format": ?"%b"' % FORMAT.encode())
_MOST_NAMED = 10
_BOM = b"\xef\xbb\xbf"


@dataclass
class Skipped:
    count: int = 0
    named: list[str] = field(default_factory=list)
    """The first few, each with its file, line and cause."""

    def add(self, problem: str) -> None:
        self.count += 1
        if len(self.named) < _MOST_NAMED:
            self.named.append(problem)

    def lines(self) -> list[str]:
        unnamed = self.count - len(self.named)
        return [f"skipped {problem}" for problem in self.named] + [f"skipped {unnamed:,} more"] * bool(unnamed)


def read_logs(
    paths: Iterable[Path],
    skipped: Skipped,
    *,
    redact: bool = True,
    decisions: Decisions = BUILT_IN,
    leave_out: Collection[Path] = (),
) -> Iterator[Transcript | Example]:
    unwanted = {path.resolve() for path in leave_out}
    for series in _series(file for file in _files(paths) if file.resolve() not in unwanted):
        log = Conversations(Excerpts(redact), decisions)
        for path in series:
            yield from (_read_our_log if _is_our_log(path) else _read)(path, log, skipped)
        yield from log.release(everything=True)


def refuse_as_output(output: Path, inputs: Iterable[Path]) -> None:
    if output.resolve() in {path.resolve() for path in inputs}:
        raise InputError(f"{output}: this file is named twice; give the output a name of its own")


def _read(path: Path, log: Conversations, skipped: Skipped) -> Iterator[Transcript | Example]:
    for place, record in _records(path, skipped):
        try:
            read_record(record, log)
        except ValueError as error:
            skipped.add(f"{path}{place}: {explain(error)}")
        yield from log.release()


def _is_our_log(path: Path) -> bool:
    """A kill may have torn its first line. It is read twice, so it cannot come through a pipe."""
    start = (line for _, line in islice(read_lines(path), 3)) if path.is_file() else ()
    try:
        return any(_OUR_FORMAT.search(line, 0, 100) for line in start)
    except InputError:
        return False


def _read_our_log(path: Path, log: Conversations, skipped: Skipped) -> Iterator[Transcript | Example]:
    try:
        yield from log_examples(path, log.decisions, lambda number, why: skipped.add(f"{path}:{number}: {why}"))
    except InputError as error:
        skipped.add(str(error))


def _files(paths: Iterable[Path]) -> list[Path]:
    files: list[Path] = []
    for path in paths:
        inside = [
            file for file in sorted(path.rglob("[!.]*")) if _format(file) in _LINES + _DOCUMENTS and file.is_file()
        ]
        if not inside and path != STDIN and (path.is_dir() or not path.exists()):
            raise InputError(
                f"{path}: " + ("holds no .jsonl, .json or .traj file" if path.is_dir() else "no such file")
            )
        files += inside or [path]
    return list({file.resolve(): file for file in files}.values())


def _unrotated(path: Path) -> Path:
    return path.parent / _ROTATION.sub("", path.name)


def _format(path: Path) -> str:
    return format_of(_unrotated(path))


def _series(files: Iterable[Path]) -> list[list[Path]]:
    """Each log with its rotated files, oldest first, since a conversation may run from one into the next."""
    series: dict[Path, list[Path]] = {}
    for file in files:
        series.setdefault(_unrotated(file), []).append(file)
    return [sorted(parts, key=_age, reverse=True) for parts in series.values()]


def _age(path: Path) -> int:
    return max((int(before or after or 0) for before, after in _ROTATION.findall(path.name)), default=0)


def _records(path: Path, skipped: Skipped) -> Iterator[tuple[str, Any]]:
    """Each record with its place. A file is one document if its name allows and its first line is no object."""
    lines = read_lines(path)
    may_be_document = _format(path) not in _LINES
    try:
        for number, line in lines:
            try:
                if may_be_document and not _is_object(line):
                    yield from _document(path, line, lines)
                else:
                    yield f":{number}", _parse_line(line)
            except ValueError as error:
                skipped.add(f"{path}:{number}: {error}")
            may_be_document = False
    except InputError as error:
        skipped.add(str(error))


def _is_object(line: bytes) -> bool:
    return line.lstrip(_BOM + b" \t").startswith(b"{") and line.rstrip().endswith(b"}")


def _parse_line(line: bytes) -> Any:
    """A line that holds a list is one conversation's messages."""
    if line[:4].removeprefix(_BOM).startswith(b"["):
        line = b'{"messages":%b}' % line.removeprefix(_BOM)
    try:
        return from_json(line)
    except ValueError:
        # Half as fast, but it forgives more, and names the cause of what it cannot.
        return parse_object(line)


def _document(path: Path, first: bytes, lines: Iterator[tuple[int, bytes]]) -> Iterator[tuple[str, Any]]:
    data = bytearray(first)
    for _, line in lines:
        data += line
        if len(data) > MAX_DOCUMENT_BYTES:
            raise InputError(f"{path}: one JSON document of over {MAX_DOCUMENT_BYTES >> 20} MB; save it as JSON Lines")
    try:
        document = json.loads(data, strict=False)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not JSON: {error}") from None
    if not isinstance(document, list):
        yield "", document
        return
    for number, item in enumerate(document, 1):
        yield f", item {number}", {"messages": item} if isinstance(item, list) else item
