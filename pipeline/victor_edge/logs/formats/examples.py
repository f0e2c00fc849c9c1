"""Example lines, such as an earlier `collect` or a user wrote."""

from victor_edge.decision_log.records import is_log_record
from victor_edge.decisions.names import fold
from victor_edge.files.examples import parse_example
from victor_edge.files.redaction import redact_json
from victor_edge.logs.content import Record
from victor_edge.logs.conversations import Conversations


def recognises(record: Record) -> bool:
    return "decision_type" in map(fold, record) and not is_log_record(record)


def read(record: Record, log: Conversations) -> None:
    log.examples.append(parse_example(redact_json(record) if log.redact else record, log.decisions))
