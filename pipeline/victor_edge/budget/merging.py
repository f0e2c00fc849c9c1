"""Adding the runs found in logs to an outcomes file, without losing or repeating any."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from victor_edge.budget.outcomes import OUTCOMES_FILE, Outcome, format_rows, parse_outcome, read_rows
from victor_edge.files import InputError
from victor_edge.files.atomic import replacing
from victor_edge.files.compression import format_of
from victor_edge.files.lines import check_appendable, end_last_line, read_lines
from victor_edge.files.outputs import check_output, has_content, locked
from victor_edge.files.tables import TABLE_FORMATS, as_cell, is_table

_ID = "collected_id"
_COLUMNS = [*Outcome._fields, "format_version", _ID]

Row = dict[str, Any]


def merge_outcomes(path: Path, runs: Iterable[Outcome | tuple[str, Outcome]]) -> int:
    """Adds the runs that the file does not hold yet, and returns their number.

    A run that comes with an id is known again by it, and its row is updated if the run has gone on since.
    A file that cannot take them is refused before the first run is drawn from `runs`.
    """
    _check(path)
    found = [("", run) if isinstance(run, Outcome) else run for run in runs]
    with locked(path):
        earlier = [row for _, row in read_rows(path)] if has_content(path) else []
        is_a_table = format_of(path) in TABLE_FORMATS
        rows = _merged(earlier, [(id, _as_stored(outcome) if is_a_table else outcome) for id, outcome in found])
        path.touch(0o600)
        if is_a_table or rows[: len(earlier)] != earlier:
            with replacing(path) as draft:
                draft.write_bytes(format_rows(path, rows, _COLUMNS))
        else:
            # Appending keeps the file the same one, for a host that holds it open.
            with path.open("a+b") as file:
                end_last_line(file)
                file.write(format_rows(path, rows[len(earlier) :], _COLUMNS))
    return len(rows) - len(earlier)


def _check(path: Path) -> None:
    check_appendable(path)
    check_output(path, OUTCOMES_FILE)
    if has_content(path) and is_table(path):
        _, header = next(read_lines(path))
        own_headers = [format_rows(path, [], columns).strip() for columns in (_COLUMNS, _COLUMNS[:-1])]
        if header.strip() not in own_headers:
            raise InputError(f"{path}: runs can only be added to a table with our own columns; name a new file")


def _merged(earlier: list[Row], found: list[tuple[str, Outcome]]) -> list[Row]:
    rows = list(earlier)
    by_id = {str(row[_ID]): place for place, row in enumerate(rows) if row.get(_ID)}
    without_id: dict[Outcome, list[int]] = defaultdict(list)
    for place, row in enumerate(rows):
        if not row.get(_ID):
            without_id[parse_outcome(row)].append(place)
    for id, outcome in found:
        if id in by_id:
            rows[by_id[id]] = _updated(rows[by_id[id]], outcome)
            continue
        if without_id[outcome]:
            place = without_id[outcome].pop()
        else:
            place = len(rows)
            rows.append(outcome.row())
        if id:
            rows[place] = rows[place] | {_ID: id}
            by_id[id] = place
    return rows


def _updated(row: Row, new: Outcome) -> Row:
    """Takes over what the log has shown since. A verdict that is there stays, since a person may have given it."""
    old = parse_outcome(row)
    changes: Row = {}
    if new.calls > old.calls:
        changes["calls"] = new.calls
    if old.success is None and new.success is not None:
        changes["success"] = new.success
    if new.hit_limit and not old.hit_limit:
        changes["hit_limit"] = True
    return row | changes


def _as_stored(outcome: Outcome) -> Outcome:
    return parse_outcome({key: as_cell(value) for key, value in outcome.row().items()})
