"""Which point of a conversation each request follows. After a rewind it is not the end of the log."""

from dataclasses import dataclass, field

from victor_edge.logs.turn import Position, Turn


@dataclass
class Branches:
    origin: str = ""
    """Becomes the next turn's `origin`."""
    _position: Position = field(default_factory=Position)
    _entry: object = None
    _entries: dict[object, Position] = field(default_factory=dict)
    _is_linked: bool = False
    _before_requests: list[Position] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self._entries)

    def has(self, entry: object) -> bool:
        return entry is not None and (entry == self._entry or entry in self._entries)

    def enter(self, entry: object, parent: object, may_be_root: bool = True) -> None:
        """For logs whose entries name their parent: moves to the parent's end."""
        if self._entry is not None:
            self._entries[self._entry] = self._position
        self._entry = entry
        if parent in self._entries:
            self._position, self._is_linked = self._entries[parent], True
        elif parent is None and may_be_root and self._is_linked:
            self._position = Position()

    def undo(self, requests: int) -> None:
        """For logs that say how many of the last requests were taken back."""
        for _ in range(min(requests, len(self._before_requests))):
            self._position = self._before_requests.pop()

    def reach(self, turn: Turn) -> None:
        """Moves to the end of a turn that has grown."""
        self._position = Position(turn, len(turn.steps))

    def attach(self, turn: Turn) -> None:
        """Links a new turn to the one that it follows."""
        before, seen = self._position
        if before:
            said = (step.text for step in reversed(before.steps[:seen]) if step.text)
            turn.previous_reply = next(said, before.previous_reply)
            if seen == len(before.steps):
                before.following = turn
        if turn.request:
            self._before_requests.append(self._position)
        turn.origin = self.origin
        self._position = Position(turn, 0)
