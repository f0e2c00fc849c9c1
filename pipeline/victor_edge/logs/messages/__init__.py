"""Chat messages of any provider or framework, as dicts or as objects, read into a transcript."""

from victor_edge.logs.messages.message import is_message, read_message
from victor_edge.logs.messages.recent import latest_turn, transcript_of

__all__ = ["is_message", "latest_turn", "read_message", "transcript_of"]
