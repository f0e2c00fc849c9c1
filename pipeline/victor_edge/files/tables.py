"""CSV as spreadsheets save it: any common separator, empty rows, a title above the header."""

import csv
import io
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

from victor_edge.decisions.names import fold, nearest
from victor_edge.files import InputError
from victor_edge.files.compression import format_of
from victor_edge.files.lines import MAX_LINE_BYTES, read_lines
from victor_edge.files.text import read_text

TABLE_FORMATS = (".csv", ".tsv")

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 20
# Excel writes TRUE and FALSE in the language of its menus.
_TRUE = "true t yes y 1 1.0 wahr vrai verdadero vero verdadeiro waar sant sann sand tosi prawda pravda igaz истина"
_FALSE = "false f no n 0 0.0 falsch faux falso onwaar falskt usann falsk epätosi fałsz nepravda hamis ложь"
_TRUTHS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)


def is_table(path: Path) -> bool:
    """Goes by the name, but Excel and PowerShell save tables and JSON Lines alike as `.txt`."""
    if format_of(path) != ".txt" or not path.is_file():
        return format_of(path) in TABLE_FORMATS
    _, first_line = next(read_lines(path), (0, b"{"))
    return not first_line.lstrip().startswith(b"{")


def truth_of(cell: object) -> bool | None:
    """True or false as a spreadsheet spells it, and None for anything else."""
    return _TRUTHS.get(fold(cell))


def as_cell(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def read_table(path: Path, *headers: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row with its line number, keyed by folded column name.

    The header is the first row with all columns of any of `headers`.
    """
    # The limit is the process's own, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    lines = io.StringIO(read_text(path), newline="")
    start, separator = _find_header(path, list(islice(lines, _HEADER_WITHIN)), headers)
    lines.seek(0)
    rows = csv.reader(islice(lines, start, None), delimiter=separator, strict=True)
    try:
        names = [cell.strip() for cell in next(rows)]
        header = [fold(name) for name in names]
        if twice := [name for name in header if name and header.count(name) > 1]:
            raise ValueError(f"the column {twice[0]!r} appears twice")
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise ValueError(f"more cells than columns; quote text with {separator!r}")
            if any(cells) and cells != names:
                yield start + rows.line_num, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"{path}:{start + rows.line_num}: not valid CSV: {error}") from None
    except ValueError as error:
        raise InputError(f"{path}:{start + rows.line_num}: {error}") from None


def _find_header(path: Path, lines: list[str], headers: Sequence[Collection[str]]) -> tuple[int, str]:
    """The index of the header's line, and its separator."""
    candidates = [
        (number, separator, {fold(cell) for cell in next(csv.reader([line[:10_000]], delimiter=separator), [])})
        for number, line in enumerate(lines)
        for separator in _SEPARATORS
    ]
    if not candidates:
        raise InputError(f"{path}: the file is empty")
    options = [{fold(column) for column in columns} for columns in headers]
    present = [option for option in options if any(option <= cells for *_, cells in candidates)]
    wanted = (present or options)[0]
    number, separator, cells = max(candidates, key=lambda row: (len(wanted & row[2]), len(row[2])))
    if missing := sorted(wanted - cells):
        guess = nearest(missing[0], cells - wanted)
        raise InputError(f"{path}: no column {missing[0]!r}" + (f"; is {guess!r} misspelt?" if guess else ""))
    return number, separator
