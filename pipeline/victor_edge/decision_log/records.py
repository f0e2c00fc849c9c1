"""The decision log's records, and the examples that they prove."""

import json
from collections.abc import Callable, Iterator
from hashlib import blake2b
from pathlib import Path
from typing import Any

from victor_edge.decisions import BUILT_IN, Decisions
from victor_edge.decisions.names import explain
from victor_edge.files.examples import Example, parse_example
from victor_edge.files.lines import parse_object, read_lines

FORMAT, FORMAT_VERSION = "victor-edge-log", 1
SIGNATURE = f'{{"format": "{FORMAT}", "kind": "'.encode()
"""How every line starts."""

Record = dict[str, Any]
Skipped = Callable[[int, str], object]
"""Is told the number of a line that cannot be used, and why."""


def digest(value: object) -> str:
    return blake2b(json.dumps(value, sort_keys=True).encode(), digest_size=8).hexdigest()


def is_log_record(line: Record) -> bool:
    return line.get("format") == FORMAT


def read_records(path: Path, skipped: Skipped | None = None) -> Iterator[tuple[int, Record]]:
    """Each whole record with its line number."""
    return parse_records(read_lines(path), skipped)


def log_examples(path: Path, decisions: Decisions = BUILT_IN, skipped: Skipped | None = None) -> Iterator[Example]:
    """Every logged moment. Its output is what a correction or a later event proved, never an earlier answer."""
    later: dict[str, dict[str, Record]] = {}
    for number, record in read_records(path):
        if record["kind"] != "decision":
            proof = {key: record[key] for key in ("used", "premature") if key in record}
            later.setdefault(record["id"], {})[record["kind"]] = proof | {"line": number}
    for number, record in read_records(path, skipped):
        try:
            if line := _taught(number, record, later.get(record["id"], {}), decisions):
                yield parse_example(line, decisions)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            if skipped:
                skipped(number, f"not a usable record: {explain(error)}")


def moment_id(record: Record, decisions: Decisions = BUILT_IN) -> str:
    return digest([decisions[record["decision_type"]].moment.name, record["input"]])


def parse_records(lines: Iterator[tuple[int, bytes]], skipped: Skipped | None = None) -> Iterator[tuple[int, Record]]:
    """A large catalog of tools has a record of its own, and is put back into the decisions that name it."""
    catalogs: dict[str, object] = {}
    for number, line in lines:
        try:
            record = parse_object(line)
            if not is_log_record(record) or not all(isinstance(record.get(key), str) for key in ("kind", "id")):
                raise ValueError("not a record of the decision log")
            if record.get("format_version") != FORMAT_VERSION:
                raise ValueError(f"format version {record.get('format_version')} needs a newer victor-edge-model")
        except ValueError as error:
            if skipped:
                skipped(number, str(error))
            continue
        if record["kind"] == "catalog":
            catalogs[record["id"]] = record.get("tools")
            continue
        tools = catalogs.get(str(record.pop("catalog", None)))
        if tools and isinstance(record.get("input"), dict):
            record["input"]["available_tools"] = tools
        yield number, record


def _taught(number: int, record: Record, later: dict[str, Record], decisions: Decisions) -> Record | None:
    """The example line for a record, or None if it only annotates another record or was superseded."""
    if record["kind"] not in ("decision", "correction"):
        return None
    decision = decisions[record["decision_type"]]
    line = {key: record[key] for key in ("decision_type", "input", "group")}
    line |= {"id": moment_id(record, decisions), "source": FORMAT}
    if record["kind"] == "correction":
        if later["correction"]["line"] > number:
            return None
        wrong = {
            field: ours for field, ours in record["answer"].items() if _differ(ours, record["output"].get(field, ours))
        }
        return line | {"output": record["output"], "rejected": wrong, "origin": "correction"}
    if "correction" in later and ("stop" not in later or decision.name == "COMPLETION_DETECTION"):
        return None
    if decision.name == "TOOL_SELECTION" and "tools" in later:
        return line | {"output": {"tools": later["tools"]["used"]}, "origin": "tools_used"}
    if decision.moment is BUILT_IN["COMPLETION_DETECTION"].moment and "stop" in later:
        premature = later["stop"]["premature"]
        origin = "premature_stop" if premature else "confirmed_stop"
        return line | {
            "decision_type": "COMPLETION_DETECTION",
            "output": {"is_complete": not premature},
            "origin": origin,
        }
    # Schemas are not logged, and a call cannot be checked without them.
    return None if decision.name == "TOOL_CALL_VALIDATION" else line


def _differ(ours: object, right: object) -> bool:
    return set(ours) != set(right) if isinstance(ours, list) and isinstance(right, list) else ours != right


def host_agrees(record: Record, decisions: Decisions = BUILT_IN) -> bool | None:
    """Whether a shadowed host gave our headline. None if there was no host, or it answered in other terms."""
    try:
        ours = record["answer"][headline := decisions[record["decision_type"]].headline]
        theirs = parse_example(record | {"output": record["host"]}, decisions).output[headline]
        return not _differ(ours, theirs)
    except (KeyError, ValueError, TypeError):
        return None
