"""One reader a format. Each says which records it `recognises`, and can `read` one into a log."""

from typing import Any

from victor_edge.logs.conversations import Conversations
from victor_edge.logs.formats import (
    claude_code,
    codex,
    cursor,
    examples,
    gemini_cli,
    messages,
    mini_swe_agent,
    opencode,
    openhands,
    pi,
    swe_agent,
    victor_decisions,
    victor_usage,
)

# The first to recognise a record reads it, so the formats with the loosest marks come last.
_READERS = (
    *(claude_code, codex, victor_usage, victor_decisions, gemini_cli, opencode, openhands),
    *(mini_swe_agent, swe_agent, cursor, pi, examples, messages),
)


def read_record(record: Any, log: Conversations) -> None:
    """Raises ValueError for a record of no known format, or one that breaks its format."""
    for reader in _READERS if isinstance(record, dict) else ():
        try:
            if reader.recognises(record):
                return reader.read(record, log)
        except (LookupError, TypeError, AttributeError, RecursionError) as error:
            cause = f"no key {error}" if isinstance(error, KeyError) else "a value has the wrong shape"
            raise ValueError(f"not valid in the {reader.__name__.rpartition('.')[2]} format: {cause}") from None
    raise ValueError("not a record of any known log format")
