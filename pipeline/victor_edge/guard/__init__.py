"""What to do about a conversation: nothing, a nudge, a warning or a stop."""

from victor_edge.guard.advice import Advice, join_replies
from victor_edge.guard.guard import Guard
from victor_edge.guard.options import GuardOptions

__all__ = ["Advice", "Guard", "GuardOptions", "join_replies"]
