"""What a reader writes into: the conversations that are open in one log, and the examples that it holds."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from typing import Any

from victor_edge.decisions import Decisions
from victor_edge.files.examples import Example
from victor_edge.logs.excerpts import Excerpts
from victor_edge.logs.transcript import Transcript

Record = dict[str, Any]

MOST_HELD = 5_000
"""Steps in memory. Past it the stalest conversation is handed on; if the log returns to it, a new part begins."""


class Conversations:
    def __init__(self, excerpts: Excerpts, decisions: Decisions) -> None:
        self.excerpts = excerpts
        self.decisions = decisions
        self.examples: list[Example] = []
        self._open: OrderedDict[Hashable, Transcript] = OrderedDict()
        self._current: tuple[str, str, Hashable] | None = None
        self._others_size = 0

    def conversation(self, agent: str, id: object, thread: Hashable = None) -> Transcript:
        """The conversation of this id. Each `thread` in it, such as a sub-agent's, has its own transcript."""
        key = (agent, str(id or ""), thread)
        if key != self._current:
            self._others_size += self._current_size()
            self._current = key
            self._others_size -= self._current_size()
        if key not in self._open:
            self._open[key] = Transcript(self.excerpts, agent, self.excerpts.name(key[1]))
        self._open.move_to_end(key)
        return self._open[key]

    def start(self, agent: str, id: object = None) -> Transcript:
        return self.conversation(agent, id, thread=object())

    def current(self, agent: str) -> Transcript:
        """For formats whose lines do not say which conversation they belong to."""
        return self.conversation(*self._current) if self._current and self._current[0] == agent else self.start(agent)

    def release(self, everything: bool = False) -> Iterator[Transcript | Example]:
        # The last example waits, since the next line may be its twin.
        while len(self.examples) > (0 if everything else 1):
            yield self.examples.pop(0)
        while self._open and (everything or self._others_size + self._current_size() > MOST_HELD):
            key, transcript = self._open.popitem(last=False)
            self._others_size -= 0 if key == self._current else transcript.size
            if transcript.turns:
                yield transcript

    def _current_size(self) -> int:
        return self._open[self._current].size if self._current in self._open else 0
