"""The questions that a person may be asked to label, from decision logs, agents' logs and files of examples."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from victor_edge.decision_log.records import FORMAT, Record, host_agrees, moment_id, read_records
from victor_edge.decisions import Decisions
from victor_edge.decisions.names import explain
from victor_edge.files.examples import Example, parse_question, read_examples
from victor_edge.files.lines import parse_object, read_lines
from victor_edge.files.tables import is_table
from victor_edge.logs.moments import moments_in
from victor_edge.logs.reading import Skipped, read_logs
from victor_edge.logs.transcript import Transcript

Warn = Callable[[str], object]


@dataclass
class Case:
    example: Example
    """Its output, if it has one, is what a teacher or a log gave."""
    ours: Any = None
    """The model's value for the headline field."""
    confidence: float = 0.0
    log: Path | None = None
    record: Record | None = None
    """The decision log that the case comes from, and its line there."""
    host_agrees: bool | None = None

    @cached_property
    def key(self) -> tuple[str, str]:
        return self.example.decision.name, self.example.moment_key()

    @property
    def conversation(self) -> str:
        return self.example.group or self.example.source or self.key[1]

    @property
    def theirs(self) -> Any:
        return self.example.output.get(self.example.decision.headline)

    @property
    def is_disputed(self) -> bool:
        return self.host_agrees is False or (self.theirs is not None and self.contradicts_ours(self.theirs))

    def contradicts_ours(self, value: Any) -> bool:
        labels, headline = self.example.decision.labels, self.example.decision.headline
        return self.ours is not None and labels({headline: self.ours}) != labels({headline: value})


def read_cases(paths: Sequence[Path], decisions: Decisions, warn: Warn) -> Iterator[Case]:
    """Every question about a learned decision, those that a person has answered included."""
    logs = []
    for path in paths:
        if is_decision_log(path):
            yield from _logged(path, decisions, warn)
        elif path.is_file() and (is_table(path) or _holds_examples(path)):
            yield from (Case(example) for example in read_examples([path], decisions) if example.decision.learned)
        else:
            logs.append(path)
    skipped = Skipped()
    for item in read_logs(logs, skipped, decisions=decisions) if logs else ():
        examples = [item] if isinstance(item, Example) else _examples_in(item, decisions)
        yield from (Case(example) for example in examples if example.decision.learned)
    for line in skipped.lines():
        warn(line)


def is_decision_log(path: Path) -> bool:
    return any(line.get("format") == FORMAT for line in _first_objects(path))


def _holds_examples(path: Path) -> bool:
    return any({"decision_type", "input"} <= line.keys() for line in _first_objects(path))


def _first_objects(path: Path) -> Iterator[dict[str, Any]]:
    """A few, since a kill may have torn the first."""
    for _, line in islice(read_lines(path), 3) if path.is_file() else ():
        try:
            yield parse_object(line)
        except ValueError:
            continue


def _examples_in(transcript: Transcript, decisions: Decisions) -> Iterator[Example]:
    source = transcript.source or transcript.agent
    for moment in moments_in(transcript):
        context = decisions[moment.decisions[0]].moment.parse(json.loads(moment.context))
        for name in moment.decisions:
            output, origin = moment.labels.get(name) or ({}, None)
            yield Example(decisions[name], context, output, group=transcript.group, source=source, origin=origin)


def _logged(path: Path, decisions: Decisions, warn: Warn) -> Iterator[Case]:
    def skipped(number: int, why: str) -> None:
        warn(f"{path}:{number}: {why}")

    for number, record in read_records(path, skipped):
        try:
            if record["kind"] in ("decision", "correction") and decisions[record["decision_type"]].learned:
                yield _from_record(record, path, decisions)
        except (ValueError, KeyError, TypeError) as error:
            skipped(number, f"not a usable record: {explain(error)}")


def _from_record(record: Record, path: Path, decisions: Decisions) -> Case:
    decision, context = parse_question(record, decisions)
    example = Example(decision, context, {}, id=moment_id(record, decisions), group=record["group"], source=FORMAT)
    if record["kind"] == "correction":
        return Case(replace(example, origin="correction"))
    ours = getattr(decision.answer(**record["answer"]), decision.headline)
    return Case(example, ours, float(record["confidence"]), path, record, host_agrees(record, decisions))
