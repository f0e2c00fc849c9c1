"""Counting once the turns that a fork, a resumed session or a copied file repeats."""

import sqlite3

from victor_edge.logs.transcript import Transcript
from victor_edge.logs.turn import Turn


class SeenTurns:
    """They are kept in a temporary database, so that memory does not grow with the logs."""

    def __init__(self) -> None:
        self._index = sqlite3.connect("")
        self._index.execute("CREATE TABLE seen (key INTEGER PRIMARY KEY, steps, family)")

    def set_aside_copies(self, transcript: Transcript) -> None:
        """Moves the turns that were read before to `inherited`, and puts the transcript into their group."""
        own = []
        for turn in transcript.turns:
            family = self._earlier_family(turn, transcript) if turn.origin else None
            if family is None:
                own.append(turn)
            else:
                transcript.inherited.append(turn)
                transcript.family = family
        transcript.turns = own

    def close(self) -> None:
        self._index.close()

    def _earlier_family(self, turn: Turn, transcript: Transcript) -> str | None:
        """None for a turn that is new, or has more steps than its earlier copy."""
        opening = [(step.text, step.tool, step.result) for step in turn.steps[:1]]
        row = (hash((transcript.agent, turn.origin, turn.request, *opening)), len(turn.steps), transcript.group)
        added = self._index.execute(
            "INSERT INTO seen VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET steps = excluded.steps"
            " WHERE excluded.steps > steps",
            row,
        )
        if added.rowcount:
            return None
        return self._index.execute("SELECT family FROM seen WHERE key = ?", row[:1]).fetchone()[0]
