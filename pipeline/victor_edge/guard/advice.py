"""The guard's advice, and the wording of the messages that it adds."""

from dataclasses import dataclass
from typing import Literal

from victor_edge.logs.injected import NOTICE

Action = Literal["none", "nudge", "warn", "stop"]

# A conversation's earlier notices are recognized by these openings, so stored conversations depend on them.
WARNING = "Your last steps repeat without progress."
STOP = "This run is being stopped."

WARN_OF_LOOP = f"{WARNING} Try another approach, or tell the user what blocks you."
STOP_LOOP = (
    f"{STOP} Your calls keep repeating without progress. Make no more tool calls. "
    "Tell the user what is done, what is not, and what blocks you."
)
_STAND_ALONE = "The user may see only your last message, so put your whole answer in it."
NUDGES = {
    "prompt_tool_call": f"You stopped with work left. Go on, or say what you need from the user. {_STAND_ALONE}",
    "request_summary": f"Tell the user the result. {_STAND_ALONE}",
}

STOPPED_REPLY = "Stopped: the tool calls kept repeating without progress."
"""What an adapter tells the user when the agent does not use its last turn to."""


@dataclass(frozen=True, slots=True)
class Advice:
    action: Action
    reason: str
    confidence: float = 0.0
    """The model's, in the answer behind the advice. One for a stop at `max_repeats`, and zero where none was given."""
    message: str | None = None
    """To add in the user's role, as it is, before calling the agent's model again. None if the action is `none`."""
    error: str | None = None
    """Why the conversation could not be judged, if it could not."""


def acting(action: Action, text: str, reason: str, confidence: float) -> Advice:
    """Not every provider takes a system message in mid-conversation, so ours says that it is not the user's."""
    return Advice(action, reason, confidence, f"{NOTICE} {text}")


def join_replies(before_notice: str, answer: str) -> str:
    """What to show the user when the agent answers a notice without calling a tool: it may only refer to its reply."""
    if before_notice.strip() in answer:
        return answer
    return f"{before_notice.rstrip()}\n\n{answer}".rstrip()
