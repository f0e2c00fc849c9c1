"""CSV as spreadsheets save it: any common separator, empty rows, a title above the header."""

import csv
import io
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path

from victor_edge.decisions.names import fold, nearest
from victor_edge.files import InputError
from victor_edge.files.lines import open_bytes

TABLE_FORMATS = (".csv", ".tsv")

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 20


def read_table(path: Path, *headers: Collection[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row with its line number, keyed by folded column name.

    The header is the first row with all columns of any of `headers`.
    """
    try:
        with open_bytes(path) as raw, io.TextIOWrapper(raw, "utf-8-sig", newline="") as file:
            start, separator = _find_header(path, list(islice(file, _HEADER_WITHIN)), headers)
            file.seek(0)
            rows = csv.reader(islice(file, start, None), delimiter=separator, strict=True)
            header = [fold(cell) for cell in next(rows)]
            if twice := [name for name in header if name and header.count(name) > 1]:
                raise InputError(f"{path}:{start + 1}: the column {twice[0]!r} appears twice")
            for row in rows:
                if any(cell.strip() for cell in row[len(header) :]):
                    raise InputError(
                        f"{path}:{start + rows.line_num}: more cells than columns; quote text with {separator!r}"
                    )
                if any(cell.strip() for cell in row) and [fold(cell) for cell in row] != header:
                    yield start + rows.line_num, {name: cell.strip() for name, cell in zip(header, row, strict=False)}
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save the file as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{path}: not valid CSV: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def _find_header(path: Path, lines: list[str], headers: Sequence[Collection[str]]) -> tuple[int, str]:
    candidates = [
        (number, separator, {fold(cell) for cell in next(csv.reader([line], delimiter=separator), [])})
        for number, line in enumerate(lines)
        for separator in _SEPARATORS
    ]
    if not candidates:
        raise InputError(f"{path}: the file is empty")
    options = [{fold(column) for column in columns} for columns in headers]
    wanted = next((option for option in options if any(option <= cells for *_, cells in candidates)), options[0])
    number, separator, cells = max(candidates, key=lambda row: (len(wanted & row[2]), len(row[2])))
    if missing := sorted(wanted - cells):
        guess = nearest(missing[0], cells - wanted)
        raise InputError(f"{path}: no column {missing[0]!r}" + (f"; is {guess!r} misspelt?" if guess else ""))
    return number, separator
