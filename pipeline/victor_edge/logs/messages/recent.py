"""A list of messages in memory as a transcript, or only its end. Texts are cut to their ends, and not redacted."""

from collections.abc import Iterable, Sequence
from typing import Any

from victor_edge.logs.content import WRONG_SHAPE, cause_of
from victor_edge.logs.excerpts import Excerpts
from victor_edge.logs.injected import NOTICE, is_injected, only_says_continue, without_reminders
from victor_edge.logs.messages.message import is_system, read_message, texts_to_agent
from victor_edge.logs.transcript import Transcript
from victor_edge.logs.turn import Turn, joined


def transcript_of(messages: Iterable[Any]) -> Transcript:
    """Raises ValueError, naming the first message that cannot be read."""
    transcript = Transcript(Excerpts(redactor=None), "messages")
    for message in messages:
        try:
            read_message(message, transcript)
        except WRONG_SHAPE as error:
            raise ValueError(f"not a chat message: {cause_of(error)}") from None
    return transcript


def latest_turn(messages: Sequence[Any], last: int = 130) -> Turn:
    """The user's latest request and what followed it, with turns that only say "continue" joined to it.

    Steps come from the `last` messages alone. Of earlier ones only the request and our guard's notices are read.
    Raises ValueError for a message that cannot be read.
    """
    kept = []
    for age, message in enumerate(reversed(messages)):
        try:
            texts = texts_to_agent(message)
        except WRONG_SHAPE as error:
            raise ValueError(f"not a chat message: {cause_of(error)}") from None
        is_request = bool(texts) and not is_system(message) and _is_request(texts)
        if age < last or is_request or any(text.startswith(NOTICE) for text in texts):
            kept.append(message)
        if is_request:
            break
    turns = joined(transcript_of(reversed(kept)).turns)
    return turns[-1] if turns else Turn()


def _is_request(texts: list[str]) -> bool:
    typed = without_reminders("\n".join(text for text in texts if not is_injected(text)))
    return bool(typed) and not only_says_continue(typed)
