"""Examples: a decision's input with its right output, as JSON Lines or CSV."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from victor_edge.decisions import BUILT_IN, Decisions
from victor_edge.decisions.base import Context, Decision, Labels, Output, Probabilities
from victor_edge.decisions.names import explain, fold, refuse_misspelt, resolve
from victor_edge.files import InputError
from victor_edge.files.lines import format_of, read_objects, write_objects
from victor_edge.files.tables import TABLE_FORMATS, read_table

FORMAT_VERSION = 1
"""Of an example line. A line without `format_version` has version 1."""

_OPTIONAL_KEYS = ("rationale", "id", "group", "source", "origin")
_KEYS = ("decision_type", "input", "output", "rejected", "beliefs", *_OPTIONAL_KEYS)
_SOFT_LABELS = TypeAdapter(dict[str, dict[str, Annotated[float, Field(ge=0, le=1)]]], config={"defer_build": True})


@dataclass(frozen=True)
class Example:
    decision: Decision
    context: Context
    output: Output
    """The fields that are known. The others teach nothing."""
    rejected: Output | None = None
    """In a correction, the answer that was wrong."""
    probabilities: Probabilities | None = None
    """A teacher's soft labels: for each question, the probability of each label."""
    rationale: str | None = None
    id: str | None = None
    """Names the moment."""
    group: str | None = None
    """A conversation or an author, never divided between splits. By default the source."""
    source: str | None = None
    origin: str | None = None
    """Where the output came from: a teacher, a correction, or what a log proved."""

    @property
    def labels(self) -> Labels:
        return self.decision.labels(self.output)

    @property
    def is_correction(self) -> bool:
        return self.origin == "correction" or self.rejected is not None

    def moment_key(self) -> str:
        """The same for contexts that the model cannot tell apart."""
        moment = self.decision.moment
        return blake2b(repr((moment.name, moment.render(self.context))).encode(), digest_size=12).hexdigest()

    def notes(self) -> dict[str, Any]:
        """All that is known beside the question, by the keys of an example line."""
        known = {"output": self.output, "rejected": self.rejected, "beliefs": self.probabilities}
        known |= {key: getattr(self, key) for key in _OPTIONAL_KEYS}
        return {key: value for key, value in known.items() if value}

    def line(self) -> dict[str, Any]:
        return {"decision_type": self.decision.name, "input": self.context.model_dump(exclude_none=True)} | self.notes()


def parse_question(line: dict[str, Any], decisions: Decisions = BUILT_IN) -> tuple[Decision, Context]:
    """The decision and context that a line asks about. Raises ValueError."""
    line = {fold(key): value for key, value in line.items()}
    for key in ("decision_type", "input"):
        if key not in line:
            refuse_misspelt(line, _KEYS)
            raise ValueError(f"no key {key!r}")
    decision = decisions[line["decision_type"]]
    return decision, decision.moment.parse(line["input"])


def parse_example(line: dict[str, Any], decisions: Decisions = BUILT_IN) -> Example:
    """Raises ValueError."""
    line = {fold(key): value for key, value in line.items()}
    if line.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise ValueError(f"format version {line['format_version']} needs a newer victor-edge-model")
    decision, context = parse_question(line, decisions)
    refuse_misspelt(line, _KEYS)
    if isinstance(line["input"], dict):
        refuse_misspelt(line["input"], decision.moment.context.model_fields)
    notes = {key: str(line[key]) for key in _OPTIONAL_KEYS if line.get(key) not in (None, "")}
    output, rejected = (_output(decision, line.get(key)) for key in ("output", "rejected"))
    return Example(decision, context, output, rejected or None, _soft_labels(decision, line.get("beliefs")), **notes)


def read_examples(paths: Iterable[Path], decisions: Decisions = BUILT_IN) -> Iterator[Example]:
    """The examples in files and folders. Stops at the first bad one, naming its file and line."""
    for path in example_files(paths):
        for number, line in _table_lines(path, decisions) if format_of(path) in TABLE_FORMATS else read_objects(path):
            try:
                yield parse_example(line, decisions)
            except ValueError as error:
                raise InputError(f"{path}:{number}: {explain(error)}") from None


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    write_objects(path, (example.line() | {"format_version": FORMAT_VERSION} for example in examples))


def example_files(paths: Iterable[Path]) -> list[Path]:
    files = []
    for path in paths:
        inside = [file for file in sorted(path.rglob("[!.]*")) if format_of(file) in (".jsonl", *TABLE_FORMATS)]
        if not inside and not path.is_file():
            raise InputError(f"{path}: " + ("holds no .jsonl or .csv file" if path.is_dir() else "no such file"))
        files += inside or [path]
    return files


def _output(decision: Decision, given: object) -> Output:
    """An output in its one spelling. A bare value stands for the headline field."""
    if given is None or given == "":
        return {}
    output = given if isinstance(given, dict) else {decision.headline: given}
    return decision.output(decision.labels(output)) if decision.learned else output


def _soft_labels(decision: Decision, given: object) -> Probabilities | None:
    if not given:
        return None
    labels = {question.name: question.labels for question in decision.questions}
    probabilities = {}
    for name, chances in _SOFT_LABELS.validate_python(given).items():
        question = resolve("question", name, labels)
        if not (total := sum(chances.values())):
            raise ValueError(f"the beliefs about {question} add up to zero")
        probabilities[question] = {
            resolve(question, label, labels[question]): p / total for label, p in chances.items()
        }
    return probabilities


def _table_lines(path: Path, decisions: Decisions) -> Iterator[tuple[int, dict[str, Any]]]:
    """A row names its decision in `decision_type`, unless exactly one is declared. Fields are columns."""
    declared = [decision for decision in decisions if decision.name not in {known.name for known in BUILT_IN}]
    only = declared[0] if len(declared) == 1 else None
    headers = [[only.moment.main_field, only.headline]] if only else []
    for number, row in read_table(path, *headers, ["decision_type"]):
        try:
            decision = decisions[row.get("decision_type") or (only.name if only else "")]
            yield number, _row_as_line(decision, row)
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None


def _row_as_line(decision: Decision, row: dict[str, str]) -> dict[str, Any]:
    inputs = {name: row[fold(name)] for name in decision.moment.context.model_fields if row.get(fold(name))}
    outputs = {name: row[fold(name)] for name in decision.fields if row.get(fold(name))}
    refuse_misspelt(row, [*_KEYS, *map(fold, [*decision.moment.context.model_fields, *decision.fields])])
    if not (inputs or "input" in row):
        raise ValueError(f"{decision.moment.main_field} is empty")
    line: dict[str, Any] = {key: row[key] for key in _OPTIONAL_KEYS if key in row}
    line |= {key: _cell(row[key]) for key in ("rejected", "beliefs") if key in row}
    return line | {
        "decision_type": decision.name,
        "input": {name: _cell(cell) if name == "steps" else cell for name, cell in inputs.items()}
        or _cell(row.get("input")),
        "output": outputs or _cell(row.get("output")),
    }


def _cell(cell: str | None) -> object:
    """A cell that holds a JSON object or list, or else its text."""
    try:
        return json.loads(cell) if cell and cell[0] in "[{" else cell
    except (ValueError, RecursionError):
        return cell
