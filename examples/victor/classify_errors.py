"""Gives the edge model to a part of Victor that `victor chat` leaves without one. Needs victor-ai 0.17.

python examples/victor/classify_errors.py
"""

from victor.agent.error_classifier import ToolErrorClassifier

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.hosts.victor.service import EdgeDecisionService

ERRORS = [
    "AssertionError: expected 4 but got 5",
    "The server is overloaded. Please wait a moment and try again.",
]

with EdgeModelProvider(EdgeSettings(timeout_ms=10_000)) as edge:
    alone, helped = ToolErrorClassifier(), ToolErrorClassifier(decision_service=EdgeDecisionService(edge))
    for error in ERRORS:
        print(f"{alone.classify(error).value} -> {helped.classify(error).value}: {error}")
