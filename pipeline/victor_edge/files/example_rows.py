"""From the columns of a table or a data set to the keys of an example line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from victor_edge.decisions import BUILT_IN, Decisions
from victor_edge.decisions.base import NO, YES, Decision, Moment
from victor_edge.decisions.names import fold, refuse_misspelt
from victor_edge.files import InputError
from victor_edge.files.compression import format_of
from victor_edge.files.hub import DATASET_FORMATS, read_dataset
from victor_edge.files.tables import read_table

NOTE_KEYS = ("rationale", "id", "group", "source", "origin")
KEYS = ("decision_type", "input", "output", "rejected", "beliefs", *NOTE_KEYS)

_OUTPUT_SYNONYMS = ("labels", "answer", "target", "expected", "expected_output", "gold", "ground_truth")
_STRUCTURED = ("steps", "available_tools", "recent_tools", "tool_call")

Row = dict[str, Any]


def row_lines(path: Path, decisions: Decisions) -> Iterator[tuple[int, Row]]:
    """A row names its decision in `decision_type`, unless exactly one is declared. Fields are columns."""
    built_in = {decision.name for decision in BUILT_IN}
    declared = [decision for decision in decisions if decision.name not in built_in]
    only = declared[0] if len(declared) == 1 else None
    rows = read_dataset(path) if format_of(path) in DATASET_FORMATS else read_table(path, *_headers(only))
    for number, row in rows:
        try:
            if not row.get("decision_type") and not only:
                raise ValueError("the row has no decision_type")
            decision = only if only and not row.get("decision_type") else decisions[row["decision_type"]]
            yield number, _as_line(decision, row)
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None


def find_output(decision: Decision, line: Row) -> object:
    """What `output` or `label` holds, or else the answer's fields where they stand beside the input.

    Raises ValueError if the answer seems to be under another key, where it would be lost unnoticed.
    """
    for key in ("output", "label"):
        if _is_given(line.get(key)):
            return line[key]
    if not {"output", "label", *map(fold, decision.fields)} & line.keys():
        _refuse_stray_label(decision, line)
    return _fields(decision, line)


def _fields(decision: Decision, line: Row) -> Row:
    return {name: line[fold(name)] for name in decision.fields if _is_given(line.get(fold(name)))}


def _refuse_stray_label(decision: Decision, line: Row) -> None:
    labels = {fold(label) for question in decision.headline_questions for label in question.labels} - {NO, YES}
    for key, value in line.items():
        is_label = isinstance(value, str) and fold(value) in labels
        if key not in KEYS and (is_label or (key in _OUTPUT_SYNONYMS and not isinstance(value, dict))):
            raise ValueError(f"{key!r} seems to hold the right answer; name it 'output' or {decision.headline!r}")


def _headers(only: Decision | None) -> list[list[str]]:
    """The sets of columns by which a table's header is known."""
    if not only:
        return [["decision_type"]]
    inputs, outputs = (only.moment.main_field, "input", "text"), (only.headline, "output", "label")
    return [*([text, label] for text in inputs for label in outputs), ["decision_type"]]


def _as_line(decision: Decision, row: Row) -> Row:
    inputs = [*map(fold, decision.moment.context.model_fields), "input", "text"]
    refuse_misspelt(row, [*KEYS, *inputs[:-1], *map(fold, decision.fields)])
    line = {key: cell if key in NOTE_KEYS else _parsed(cell) for key, cell in row.items() if key not in inputs}
    output = find_output(decision, line)
    output = output if isinstance(output, dict) else {decision.headline: output}
    context = _context(decision.moment, row)
    return line | {"decision_type": decision.name, "input": context, "output": output | _fields(decision, line)}


def _context(moment: Moment, row: Row) -> Row:
    """From a column for each field, or from `input` or `text`, which holds the main field or all of them."""
    fields = moment.context.model_fields
    context = {name: row[fold(name)] for name in fields if _is_given(row.get(fold(name)))}
    cell = row.get("input", row.get("text"))
    if _is_given(cell) and moment.main_field not in context:
        whole = _parsed(cell)
        # An error message may be JSON too, so an object is a context only if it has one of a context's fields.
        is_context = isinstance(whole, dict) and (whole is cell or fields.keys() & whole.keys())
        context |= whole if is_context else {moment.main_field: cell}
    if not context:
        raise ValueError(f"{moment.main_field} is empty")
    return {name: _parsed(value) if name in _STRUCTURED else value for name, value in context.items()}


def _is_given(value: object) -> bool:
    return value is not None and value != ""


def _parsed(cell: object) -> Any:
    """A cell's JSON object or list, or else the cell as it is."""
    if not isinstance(cell, str) or not cell.startswith(("[", "{")):
        return cell
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        return cell
