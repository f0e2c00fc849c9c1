"""A turn: one request of the user's, and the steps that the agent took for it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from victor_edge.decisions.history import WINDOW, Step, StepsContext
from victor_edge.logs.injected import only_says_continue


class Call(Step):
    """A step that calls a tool."""

    fingerprint: int | None = None
    """Equal for the very same call, taken before its arguments were cut. None where they were not logged whole."""
    batch: int = 0
    """Equal for calls made in parallel: in one response, before the agent saw any of their results."""


class Notice(NamedTuple):
    """A message that our guard added."""

    place: int
    """How many of the turn's steps came before it."""
    text: str
    """What follows `injected.NOTICE`."""


@dataclass
class Turn:
    request: str = ""
    """Empty where the user ran a command, or the log starts in mid-turn."""
    previous_reply: str | None = None
    """The last thing that the agent said before the request."""
    steps: list[Step] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """Failures of the host or the model's provider, as opposed to those of tools."""
    notices: list[Notice] = field(default_factory=list)
    interrupted: bool = False
    ended_empty: bool = False
    """The agent's last message held neither text nor a call."""
    resumed_at: int = 0
    """In a joined turn, how many steps came before the user's last "continue"."""
    input_tokens: int = 0
    """Cached ones included. Zero where the log has no counts."""
    output_tokens: int = 0
    origin: str = field(default="", compare=False)
    """The same in a fork's copy of this turn. Empty in formats that have no forks."""
    following: "Turn | None" = field(default=None, compare=False, repr=False)
    """The turn that the user began on seeing this one's end. After a rewind it is not the next in the log."""

    @property
    def reply(self) -> str | None:
        """What the agent said as it stopped of its own accord."""
        return self.steps[-1].text if self.steps and not self.steps[-1].tool and not self.interrupted else None

    @property
    def tools(self) -> list[str]:
        """The tool of each call."""
        return [step.tool for step in self.steps if step.tool]

    def history(self, index: int) -> StepsContext:
        """The last steps of this turn, up to and including the one at `index`."""
        return StepsContext(steps=self.steps[max(0, index + 1 - WINDOW) : index + 1])


class Position(NamedTuple):
    """A point in a conversation: after so many steps of a turn. The default is its start."""

    turn: Turn | None = None
    steps: int = 0


def joined(turns: list[Turn]) -> list[Turn]:
    """The turns, with each that only says "continue" joined to the one that it continues."""
    whole: list[Turn] = []
    for turn in turns:
        if whole and whole[-1].following is turn and only_says_continue(turn.request):
            whole[-1] = _join(whole[-1], turn)
        else:
            whole.append(turn)
    return whole


def _join(first: Turn, second: Turn) -> Turn:
    offset = len(first.steps)
    return replace(
        first,
        steps=first.steps + second.steps,
        errors=first.errors + second.errors,
        notices=first.notices + [Notice(offset + place, text) for place, text in second.notices],
        interrupted=second.interrupted,
        ended_empty=second.ended_empty,
        resumed_at=offset,
        input_tokens=first.input_tokens + second.input_tokens,
        output_tokens=first.output_tokens + second.output_tokens,
        following=second.following,
    )
