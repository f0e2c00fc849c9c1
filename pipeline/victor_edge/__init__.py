"""An AI agent's small decisions, made on a CPU in milliseconds."""

from victor_edge.decisions import DecisionType
from victor_edge.decisions.result import DecisionResult
from victor_edge.runtime.provider import EdgeModelProvider
from victor_edge.runtime.settings import EdgeSettings

__all__ = ["DecisionResult", "DecisionType", "EdgeModelProvider", "EdgeSettings"]
