"""The outcomes file: one run of an agent a row, as JSON Lines or CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from victor_edge.decisions.names import fold, nearest, refuse_misspelt
from victor_edge.files import InputError
from victor_edge.files.compression import format_of, is_compressed
from victor_edge.files.lines import check_appendable, end_last_line, is_torn, json_line, read_objects
from victor_edge.files.outputs import OutputKind, locked, writing
from victor_edge.files.tables import TABLE_FORMATS, as_cell, is_table, read_table, truth_of

FORMAT_VERSION = 1
"""Of a row. A row without `format_version` has version 1."""
MAX_CALLS = 1_000_000

_REQUIRED = ("calls", "success")
_UNKNOWN = ("", "none", "null")
# Not 1.000 or 1,000: the separator could mean either.
_COUNT = re.compile(r"[0-9]{1,7}(?:[.,]00?)?|[0-9](?:[.,][0-9]+)?[eE]\+?0?[0-9]")
_ROW_START = b'{"calls": , "success": '
"""How our own lines start, without the digits."""
_TOTALS = ("total", "totals", "grand_total", "sum", "average", "mean")
_LOCK_SECONDS = 10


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
    calls = _calls(cells.get("calls"))
    agent, task, task_type = (str(cells.get(key, "")).strip() for key in ("agent", "task", "task_type"))
    return Outcome(calls, _truth(cells, "success"), bool(_truth(cells, "hit_limit")), agent, task, task_type)


def read_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row as it stands, with its line number."""
    if not is_table(path):
        return read_objects(path, _is_torn_row)
    return ((number, row) for number, row in read_table(path, _REQUIRED) if not _is_total(row))


def read_outcomes(path: Path | str) -> Iterator[Outcome]:
    """Skips a line that a kill or a full disk cut off. Stops at any other bad row, naming its line."""
    for number, row in read_rows(Path(path)):
        try:
            yield parse_outcome(row)
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None


def count_outcomes(path: Path) -> Counter[Outcome]:
    """How often each outcome occurs, whatever its task."""
    return Counter(outcome._replace(task="") for outcome in read_outcomes(path))


def write_outcomes(path: Path | str, outcomes: Iterable[Outcome]) -> None:
    """Writes a table if the name ends in .csv or .tsv, and JSON Lines otherwise. It replaces only other outcomes."""
    path = Path(path)
    if is_compressed(path):
        raise InputError(f"{path}: the runs go into a plain file, such as runs.jsonl, so that more can be added")
    with writing(path, OUTCOMES_FILE, private=True) as file:
        file.write(format_rows(path, (outcome.row() for outcome in outcomes), [*Outcome._fields, "format_version"]))


def append_outcome(path: Path | str, outcome: Outcome) -> None:
    """Adds a run to a JSON Lines file, which several agents may share."""
    path = Path(path)
    if path.suffix.lower() != ".jsonl":
        raise InputError(f"{path}: runs can only be added to a .jsonl file")
    parse_outcome(outcome.row())  # One bad row would make the whole file unreadable.
    check_appendable(path)
    with locked(path, _LOCK_SECONDS), path.open("a+b") as file:
        end_last_line(file)
        file.write(json_line(outcome.row()))


def format_rows(path: Path, rows: Iterable[dict[str, Any]], columns: list[str]) -> bytes:
    """As a table with these columns if the file's name says so, and otherwise as JSON Lines."""
    if format_of(path) not in TABLE_FORMATS:
        return b"".join(map(json_line, rows))
    text = io.StringIO()
    table = csv.writer(text, delimiter="\t" if format_of(path) == ".tsv" else ",")
    table.writerow(columns)
    table.writerows([as_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode(errors="replace")


def _holds_outcomes(path: Path) -> bool:
    count_outcomes(path)  # Raises InputError at the first row that is none.
    return True


OUTCOMES_FILE = OutputKind("an outcomes file", _holds_outcomes)


def _is_total(row: dict[str, str]) -> bool:
    """A spreadsheet's sum of the calls would count as one very long run."""
    return not row.get("success") and fold(next(iter(row.values()))).rstrip(":") in _TOTALS


def _is_torn_row(line: bytes) -> bool:
    """One of our own rows may be torn in mid-file too, where a writer has only ended it and carried on."""
    start = re.sub(rb"\d", b"", line[:40].rstrip())[: len(_ROW_START)]
    return is_torn(line.rstrip() if _ROW_START.startswith(start) else line)


@lru_cache(64)
def _columns(given: tuple[str, ...]) -> dict[str, str]:
    """The row's own spelling of each of our keys. Other keys are ignored."""
    named = {fold(key): key for key in given}
    others = named.keys() - {*Outcome._fields, "format_version"}
    for key in _REQUIRED:
        if key not in named:
            guess = nearest(key, others)
            raise ValueError(f"no key {key!r}" + (f"; is {guess!r} misspelt?" if guess else ""))
    # Ignoring a misspelt `hit_limit` would hide every stopped run.
    refuse_misspelt(named, ["hit_limit"])
    return {key: spelling for key, spelling in named.items() if key not in others}


def _calls(cell: object) -> int:
    text = str(cell).strip()
    if _COUNT.fullmatch(text):
        calls = float(text.replace(",", "."))
        if calls <= MAX_CALLS and calls.is_integer():
            return int(calls)
    raise ValueError(f"calls must be a whole number from 0 to {MAX_CALLS}, not {cell!r:.40}")


def _truth(cells: Mapping[str, Any], key: str) -> bool | None:
    cell = cells.get(key, "")
    truth = truth_of(cell)
    if truth is None and fold(cell) not in _UNKNOWN:
        raise ValueError(f"{key} must be true or false, not {cell!r:.40}")
    return truth
