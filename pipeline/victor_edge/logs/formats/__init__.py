"""One reader a format. Each says which records it `recognises`, and can `read` one into a log's conversations."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from victor_edge.logs.content import WRONG_SHAPE, cause_of
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.formats import (
    atif,
    claude_code,
    claude_stream,
    codex,
    cursor,
    examples,
    gemini_cli,
    messages,
    mini_swe_agent,
    opencode,
    openhands,
    openhands_v0,
    opentelemetry,
    pi,
    swe_agent,
    victor_decisions,
    victor_usage,
)

# The first to recognise a record reads it, so the formats with the loosest marks come last.
_READERS = (
    *(claude_code, codex, victor_usage, victor_decisions, claude_stream, gemini_cli, opencode, openhands),
    *(openhands_v0, atif, mini_swe_agent, swe_agent, cursor, pi, examples, messages),
)
# In these formats a record revises or repeats earlier ones, so a file is replayed before it is read.
_REPLAYED = (gemini_cli, opentelemetry)


def read_record(record: Any, log: Conversations) -> None:
    """Raises ValueError for a record of no known format, or one that breaks its format."""
    for reader in _READERS if isinstance(record, dict) else ():
        try:
            if reader.recognises(record):
                return reader.read(record, log)
        except WRONG_SHAPE as error:
            name = reader.__name__.rpartition(".")[2]
            raise ValueError(f"not valid in the {name} format: {cause_of(error)}") from None
    raise ValueError("not a record of any known log format")


def replayed(records: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """The records of a file with their places, those of a replayed format made into whole conversations."""
    first = next(records, None)
    if first is None:
        return
    records = chain([first], records)
    reader = next((r for r in _REPLAYED if isinstance(first[1], dict) and r.starts_replay(first[1])), None)
    if reader is None:
        yield from records
        return
    replay = reader.Replay()
    for place, record in records:
        try:
            replay.apply(record)
        except (ValueError, *WRONG_SHAPE):
            yield place, record  # Another reader may know it. If none does, it is named.
    yield from (("", conversation) for conversation in replay.conversations())
