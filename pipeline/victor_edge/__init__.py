"""An AI agent's small decisions, made on a CPU in milliseconds."""

from victor_edge.decisions import DecisionType
from victor_edge.decisions.result import DecisionResult
from victor_edge.guard import Advice, Guard
from victor_edge.runtime.provider import EdgeModelProvider
from victor_edge.runtime.settings import EdgeSettings

__all__ = ["Advice", "DecisionResult", "DecisionType", "EdgeModelProvider", "EdgeSettings", "Guard"]
