"""The outcomes file: one run of an agent a row, as JSON Lines or CSV."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from victor_edge.decisions.names import fold, nearest
from victor_edge.files import InputError
from victor_edge.files.atomic import replacing
from victor_edge.files.lines import (
    MAX_LINE_BYTES,
    STDIN,
    format_of,
    is_plain_file,
    open_bytes,
    parse_object,
    read_objects,
    write_objects,
)
from victor_edge.files.tables import TABLE_FORMATS, read_table

FORMAT_VERSION = 1
"""Of a row. A row without `format_version` has version 1."""
MAX_CALLS = 1_000_000

_REQUIRED = ("calls", "success")
_TRUTH = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], False),
    **dict.fromkeys(["", "none", "null"]),
}
# Not 1.000 or 1,000: the separator could mean either.
_COUNT = re.compile(r"([0-9]{1,7})(?:[.,]00?)?")
_TASK_NAME = re.compile(rb'"task": ?"[^"\\\n]*+"')
_BLOCK_BYTES = 2**20


class Outcome(NamedTuple):
    """One run: the stretch of work that a budget limits."""

    calls: int
    success: bool | None
    """None if nobody knows."""
    hit_limit: bool = False
    """A limit stopped the run, so it might have succeeded later."""
    agent: str = ""
    task: str = ""
    task_type: str = ""

    @property
    def censored(self) -> bool:
        return self.hit_limit and not self.success

    def row(self) -> dict[str, Any]:
        return self._asdict() | {"format_version": FORMAT_VERSION}


def parse_outcome(row: Mapping[str, Any]) -> Outcome:
    """Raises ValueError."""
    cells = {key: row[given] for key, given in _columns(tuple(row)).items() if row[given] is not None}
    if str(cells.get("format_version") or FORMAT_VERSION).removesuffix(".0") != str(FORMAT_VERSION):
        raise ValueError(f"format version {cells['format_version']} needs a newer victor-edge-model")
    calls = _COUNT.fullmatch(str(cells.get("calls")).strip())
    if not calls or int(calls[1]) > MAX_CALLS:
        raise ValueError(f"calls must be a whole number from 0 to {MAX_CALLS}, not {cells.get('calls')!r:.40}")
    agent, task, task_type = (str(cells.get(key, "")).strip() for key in ("agent", "task", "task_type"))
    return Outcome(int(calls[1]), _truth(cells, "success"), bool(_truth(cells, "hit_limit")), agent, task, task_type)


def read_outcomes(path: Path) -> Iterator[Outcome]:
    """Stops at the first bad row, naming its line."""
    rows = read_table(path, _REQUIRED) if format_of(path) in TABLE_FORMATS else read_objects(path)
    for number, row in rows:
        try:
            yield parse_outcome(row)
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None


def count_outcomes(path: Path) -> Counter[Outcome]:
    """How often each outcome occurs, whatever its task."""
    if path != STDIN and path.is_file():
        # The quick ways give up on anything unusual. Reading row by row then copes with it, or names its line.
        with suppress(Exception):
            return _count_rows(path) if format_of(path) in TABLE_FORMATS else _count_lines(path)
    return Counter(outcome._replace(task="") for outcome in read_outcomes(path))


def write_outcomes(path: Path, outcomes: Iterable[Outcome]) -> None:
    """Writes a table if the name ends in .csv or .tsv, and JSON Lines otherwise. It replaces only other outcomes."""
    if not is_plain_file(path):
        raise InputError(f"{path}: the runs go into a plain file, such as runs.jsonl")
    try:
        if path.exists():
            next(read_outcomes(path), None)
    except InputError as error:
        raise InputError(f"{error}; this is not an outcomes file, so it is not replaced") from None
    rows = (outcome.row() for outcome in outcomes)
    if format_of(path) not in TABLE_FORMATS:
        return write_objects(path, rows)
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
        table = csv.writer(file, delimiter="\t" if format_of(path) == ".tsv" else ",")
        table.writerow([*Outcome._fields, "format_version"])
        table.writerows([_as_text(cell) for cell in row.values()] for row in rows)
    return None


def append_outcome(path: Path, outcome: Outcome) -> None:
    """Adds a run to a JSON Lines file in one write, so that several agents may share the file."""
    if path.suffix.lower() != ".jsonl":
        raise InputError(f"{path}: runs can only be added to a .jsonl file")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        file.seek(max(0, file.tell() - 1))
        unended = file.read(1) not in (b"", b"\n")
        file.write(b"\n" * unended + json.dumps(outcome.row()).encode() + b"\n")


def _count_lines(path: Path) -> Counter[Outcome]:
    """Without their tasks' names most lines are alike, so only a few need parsing."""
    counts: Counter[Outcome] = Counter()
    parse = lru_cache(2**15)(lambda line: parse_outcome(parse_object(line))._replace(task=""))
    with open_bytes(path) as file:
        while block := file.read(_BLOCK_BYTES) + file.readline(MAX_LINE_BYTES + 1):
            if len(block) > MAX_LINE_BYTES:
                raise ValueError("a line may be too long")
            for line, count in Counter(_TASK_NAME.sub(b'"task":""', block).split(b"\n")).items():
                if line.strip():
                    counts[parse(line)] += count
    return counts


def _count_rows(path: Path) -> Counter[Outcome]:
    """The same for a table with commas and its header on top."""
    with open_bytes(path) as raw, io.TextIOWrapper(raw, "utf-8-sig", newline="") as file:
        rows = csv.reader(file, strict=True)
        header = next(rows)
        names = [given for key, given in _columns(tuple(header)).items() if key != "task"]
        pick = itemgetter(*map(header.index, names))
        alike = Counter((len(row), pick(row)) for row in rows if row)
    counts: Counter[Outcome] = Counter()
    columns = len(set(map(fold, header)))
    for (width, cells), count in alike.items():
        if not width == len(header) == columns:
            raise ValueError("the cells do not match the columns")
        counts[parse_outcome(dict(zip(names, cells, strict=True)))] += count
    return counts


@lru_cache(64)
def _columns(given: tuple[str, ...]) -> dict[str, str]:
    """Our name for each key. Others are ignored, but a misspelt `hit_limit` would hide every stopped run."""
    named = {fold(key): key for key in given}
    others = named.keys() - {*Outcome._fields, "format_version"}
    for key in (*_REQUIRED, "hit_limit"):
        guess = nearest(key, others)
        if key not in named and (guess or key in _REQUIRED):
            raise ValueError(f"no key {key!r}" + (f"; is {guess!r} misspelt?" if guess else ""))
    return {key: spelling for key, spelling in named.items() if key not in others}


def _truth(cells: Mapping[str, Any], key: str) -> bool | None:
    word = fold(cells.get(key, ""))
    if word not in _TRUTH:
        raise ValueError(f"{key} must be true or false, not {cells[key]!r:.40}")
    return _TRUTH[word]


def _as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
