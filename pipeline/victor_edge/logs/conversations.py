"""What a reader writes into: the conversations that are open in one log, and the examples that it holds."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from pathlib import Path

from victor_edge.decisions import Decisions
from victor_edge.files.examples import Example
from victor_edge.files.redaction import Redactor
from victor_edge.logs.excerpts import Excerpts
from victor_edge.logs.transcript import Transcript

MOST_HELD = 5_000
"""Steps in memory. Past it the stalest conversation is handed on; if the log returns to it, a new part begins."""


class Conversations:
    def __init__(self, file: Path, redact: bool, decisions: Decisions) -> None:
        self.file = file
        self.redact = redact
        self.decisions = decisions
        self.examples: list[Example] = []
        self._open: OrderedDict[Hashable, Transcript] = OrderedDict()
        self._key: tuple[str, str, Hashable] | None = None
        self._current: Transcript | None = None
        self._others_size = 0
        self._released = 0

    def excerpts(self) -> Excerpts:
        """For one conversation or example."""
        return Excerpts(Redactor() if self.redact else None)

    def conversation(self, agent: str, id: object, thread: Hashable = None) -> Transcript:
        """The conversation of this id. Each `thread` in it, such as a sub-agent's, has its own transcript."""
        key = (agent, str(id or ""), thread)
        if self._current and key == self._key:
            return self._current
        if self._current:
            self._others_size += _weight(self._current)
        if key in self._open:
            self._open.move_to_end(key)
            self._others_size -= _weight(self._open[key])
        else:
            name = self.excerpts().name(key[1])
            self._open[key] = Transcript(self.excerpts(), agent, name, file=self.file)
        self._key, self._current = key, self._open[key]
        return self._current

    def start(self, agent: str, id: object = None) -> Transcript:
        return self.conversation(agent, id, thread=object())

    def current(self, agent: str) -> Transcript:
        """For formats whose lines do not say which conversation they belong to."""
        return self.conversation(*self._key) if self._key and self._key[0] == agent else self.start(agent)

    def found(self) -> int:
        """Grows whenever a record gives something."""
        return self._released + len(self.examples) + sum(map(_substance, self._open.values()))

    def is_full(self) -> bool:
        size = self._others_size + (_weight(self._current) if self._current else 0)
        return size > MOST_HELD or len(self.examples) > 1

    def release(self, everything: bool = False) -> Iterator[Transcript | Example]:
        # The last example waits, since the next line may be its twin.
        while len(self.examples) > (0 if everything else 1):
            self._released += 1
            yield self.examples.pop(0)
        while self._open and (everything or self.is_full()):
            _, transcript = self._open.popitem(last=False)
            if transcript is self._current:
                self._current = None
            else:
                self._others_size -= _weight(transcript)
            substance = _substance(transcript)
            self._released += substance
            if substance:
                yield transcript


def _weight(transcript: Transcript) -> int:
    """In steps. The place of an entry takes far less memory than one."""
    return transcript.size + len(transcript.branches) // 8


def _substance(transcript: Transcript) -> int:
    return sum(bool(turn.request) + len(turn.steps) + len(turn.errors) for turn in transcript.turns)
