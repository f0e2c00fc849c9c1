"""Examples: a decision's input with its right output, as JSON Lines, CSV or a data set."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from victor_edge.decisions import BUILT_IN, Decisions
from victor_edge.decisions.base import NO, YES, Context, Decision, Labels, Output, Probabilities
from victor_edge.decisions.names import explain, fold, refuse_misspelt, resolve
from victor_edge.files import InputError
from victor_edge.files.compression import format_of
from victor_edge.files.example_rows import KEYS, NOTE_KEYS, find_output, row_lines
from victor_edge.files.hub import DATASET_FORMATS, hub_files, is_hub_name
from victor_edge.files.lines import is_torn, json_line, read_objects
from victor_edge.files.outputs import OutputKind, check_output, has_content, writing
from victor_edge.files.tables import TABLE_FORMATS, is_table, truth_of

FORMAT_VERSION = 1
"""Of an example line. A line without `format_version` has version 1."""

_FORMATS = (".jsonl", ".parquet", *TABLE_FORMATS)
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

    @property
    def identity(self) -> object:
        """The same for one question in two files, whatever its labels."""
        return self.decision.name, self.id, repr(self.context)

    def moment_key(self) -> str:
        """The same for contexts that the model cannot tell apart."""
        moment = self.decision.moment
        return blake2b(repr((moment.name, moment.render(self.context))).encode(), digest_size=12).hexdigest()

    def notes(self) -> dict[str, Any]:
        """All that is known beside the question, by the keys of an example line."""
        known = {"output": self.output, "rejected": self.rejected, "beliefs": self.probabilities}
        known |= {key: getattr(self, key) for key in NOTE_KEYS}
        return {key: value for key, value in known.items() if value}

    def line(self) -> dict[str, Any]:
        return {"decision_type": self.decision.name, "input": self.context.model_dump(exclude_none=True)} | self.notes()


def parse_question(line: dict[str, Any], decisions: Decisions = BUILT_IN) -> tuple[Decision, Context]:
    """The decision and context that a line asks about. Raises ValueError."""
    line = {fold(key): value for key, value in line.items()}
    for key in ("decision_type", "input"):
        if key not in line:
            refuse_misspelt(line, KEYS)
            raise ValueError(f"no key {key!r}")
    decision = decisions[line["decision_type"]]
    return decision, decision.moment.parse(line["input"])


def parse_example(line: dict[str, Any], decisions: Decisions = BUILT_IN) -> Example:
    """Raises ValueError."""
    line = {fold(key): value for key, value in line.items()}
    if line.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise ValueError(f"format version {line['format_version']} needs a newer victor-edge-model")
    decision, context = parse_question(line, decisions)
    refuse_misspelt(line, KEYS)
    if isinstance(line["input"], dict):
        refuse_misspelt(line["input"], decision.moment.context.model_fields)
    notes = {key: str(line[key]) for key in NOTE_KEYS if line.get(key) not in (None, "")}
    output = _output(decision, find_output(decision, line))
    rejected = _output(decision, line.get("rejected"))
    return Example(decision, context, output, rejected or None, _soft_labels(decision, line.get("beliefs")), **notes)


def read_examples(paths: Iterable[Path], decisions: Decisions = BUILT_IN) -> Iterator[Example]:
    """The examples in files and folders. Stops at the first bad one, naming its file and line."""
    for path in example_files(paths):
        has_rows = is_table(path) or format_of(path) in DATASET_FORMATS
        for number, line in row_lines(path, decisions) if has_rows else read_objects(path):
            try:
                yield parse_example(line, decisions)
            except ValueError as error:
                raise InputError(f"{path}:{number}: {explain(error)}") from None


def check_examples_output(path: Path) -> None:
    """Raises InputError unless examples may be written there and read back. Call it before the work."""
    _check_name(path)
    check_output(path, EXAMPLES_FILE)


def write_examples(path: Path, examples: Iterable[Example]) -> None:
    """Writes JSON Lines, in place of nothing but other examples."""
    _check_name(path)
    with writing(path, EXAMPLES_FILE, private=True) as file:
        file.writelines(json_line(_versioned(example)) for example in examples)


def merge_examples(path: Path, examples: Iterable[Example], decisions: Decisions = BUILT_IN) -> int:
    """Adds examples to a file, and returns how many it then holds.

    A line that is there stays as it is, edits included, unless the new one corrects it or only adds to its labels.
    """
    _check_name(path)
    with writing(path, EXAMPLES_FILE, private=True) as file:
        lines = [line for _, line in read_objects(path)] if has_content(path) else []
        earlier: dict[object, list[tuple[int, Example]]] = {}
        for place, line in enumerate(lines):
            with suppress(ValueError):  # It may belong to a decision that this run does not declare.
                old = parse_example(line, decisions)
                earlier.setdefault(old.identity, []).append((place, old))
        for example in examples:
            if not earlier.get(example.identity):
                lines.append(_versioned(example))
                continue
            place, old = earlier[example.identity].pop(0)
            if _improves(example, old):
                lines[place] = _versioned(example)
        file.writelines(map(json_line, lines))
    return len(lines)


def is_torn_example(line: bytes) -> bool:
    """Any other line that was cut off is not ours to drop."""
    return b'"decision_type"' in line and is_torn(line)


def _holds_examples(path: Path) -> bool:
    """A decision log's records have the same two keys, and a `format`."""
    lines = read_objects(path, is_torn_example)
    return all({"decision_type", "input"} <= line.keys() and "format" not in line for _, line in lines)


EXAMPLES_FILE = OutputKind("a file of examples", _holds_examples)


def _check_name(path: Path) -> None:
    if format_of(path) in (*TABLE_FORMATS, *DATASET_FORMATS) or is_hub_name(path):
        raise InputError(f"{path}: examples are written as JSON Lines; name a file such as examples.jsonl")


def _versioned(example: Example) -> dict[str, Any]:
    return example.line() | {"format_version": FORMAT_VERSION}


def _improves(new: Example, old: Example) -> bool:
    if new.is_correction or old.is_correction:
        return new.is_correction
    return all(new.output.get(field) == value for field, value in old.output.items()) and new.output != old.output


def example_files(paths: Iterable[Path]) -> list[Path]:
    """The files that the paths name: themselves, those in a folder, or the downloaded ones of `hf:owner/name`."""
    files = []
    for path in map(Path, paths):
        if is_hub_name(path):
            files += hub_files(path)
        elif path.is_dir():
            inside = [file for file in sorted(path.rglob("[!.]*")) if format_of(file) in _FORMATS and file.is_file()]
            if not inside:
                raise InputError(f"{path}: holds no .jsonl, .csv or .parquet file")
            files += inside
        elif path.is_file():
            files.append(path)
        else:
            raise InputError(f"{path}: no such file")
    return files


def _output(decision: Decision, given: object) -> Output:
    """An output in its one spelling. A bare value stands for the headline field."""
    if given is None or given == "":
        return {}
    output = given if isinstance(given, dict) else {decision.headline: given}
    if not decision.learned:
        return output
    yes_or_no = {question.field for question in decision.questions if question.labels == (NO, YES)}
    truths = {field: truth_of(value) for field, value in output.items() if fold(field) in yes_or_no}
    return decision.output(decision.labels(output | {key: truth for key, truth in truths.items() if truth is not None}))


def _soft_labels(decision: Decision, given: object) -> Probabilities | None:
    if not given:
        return None
    labels = {question.name: question.labels for question in decision.questions}
    probabilities = {}
    for name, weights in _SOFT_LABELS.validate_python(given).items():
        question = resolve("question", name, labels)
        total = sum(weights.values())
        if not total:
            raise ValueError(f"the beliefs about {question} add up to zero")
        probabilities[question] = {
            resolve(question, label, labels[question]): weight / total for label, weight in weights.items()
        }
    return probabilities
