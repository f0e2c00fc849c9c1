"""Victor's `LLMDecisionServiceProtocol`, answered by the edge model."""

import logging
import sys
from dataclasses import replace
from typing import Any, NamedTuple

from victor.agent.decisions import schemas
from victor.agent.decisions.chain import log_decision
from victor.agent.services.protocols.decision_service import DecisionMetrics
from victor.agent.services.protocols.decision_service import DecisionResult as VictorResult
from victor.core.feature_flags import FeatureFlag, is_feature_enabled

from victor_edge import DecisionResult, EdgeModelProvider
from victor_edge.decisions.names import explain
from victor_edge.decisions.victor import COUNTERPARTS, VictorQuery, to_fields, to_query

logger = logging.getLogger("victor_edge")

MODEL_VERSION = "victor-edge"
"""Marks our lines in Victor's log, so that `collect` does not take them for a teacher's."""


def is_allowed() -> bool:
    """`VICTOR_USE_EDGE_MODEL`, or the same flag from Victor's other sources. It can change during a run."""
    return is_feature_enabled(FeatureFlag.USE_EDGE_MODEL)


class _Request(NamedTuple):
    victor_type: str
    context: Any
    query: VictorQuery | None
    abstention: VictorResult


class EdgeDecisionService:
    """Answers where the model is sure. Otherwise it hands Victor's heuristic back."""

    budget_remaining = sys.maxsize
    """Victor rations decisions because its own cost tokens."""

    def __init__(self, edge: EdgeModelProvider, log: bool = False) -> None:
        """With `log`, decisions go to Victor's `decisions.jsonl`, as those of its own services do."""
        self._edge, self._log = edge, log
        self._metrics = DecisionMetrics()

    def decide_sync(
        self, decision_type: Any, context: Any, *, heuristic_result: Any = None, heuristic_confidence: float = 0.0
    ) -> VictorResult:
        request = _request(decision_type, context, heuristic_result, heuristic_confidence)
        return self._reply(request, self._edge.classify_sync(*request.query) if request.query else None)

    async def decide(
        self, decision_type: Any, context: Any, *, heuristic_result: Any = None, heuristic_confidence: float = 0.0
    ) -> VictorResult:
        request = _request(decision_type, context, heuristic_result, heuristic_confidence)
        return self._reply(request, await self._edge.classify(*request.query) if request.query else None)

    decide_async = decide

    def reset_budget(self) -> None:
        pass

    def is_healthy(self) -> bool:
        return is_allowed() and not self._edge.load_error

    def get_metrics(self) -> DecisionMetrics:
        return replace(self._metrics)

    def _reply(self, request: _Request, ours: DecisionResult | None) -> VictorResult:
        reply = (ours and self._answer(request, ours)) or request.abstention
        self._count(ours)
        if self._log:
            output = reply.result.model_dump(mode="json") if hasattr(reply.result, "model_dump") else reply.result
            log_decision(
                request.victor_type,
                request.context,
                str(output),
                reply.source,
                reply.confidence,
                model_version=MODEL_VERSION,
            )
        return reply

    def _answer(self, request: _Request, ours: DecisionResult) -> VictorResult | None:
        try:
            fields = to_fields(ours, request.context)
            if fields is None:
                return None
            schema = COUNTERPARTS[request.victor_type].schema
            result = getattr(schemas, schema)(**fields) if schema else fields
        except Exception as error:
            self._metrics.parse_failures += 1
            logger.warning("victor-edge: Victor cannot take our %s: %s", request.victor_type, explain(error))
            return None
        # Victor's call sites ignore any other source, `cache` included.
        return VictorResult(request.abstention.decision_type, result, "llm", ours.confidence, ours.latency_ms)

    def _count(self, ours: DecisionResult | None) -> None:
        metrics = self._metrics
        metrics.total_calls += 1
        metrics.avg_latency_ms += ((ours.latency_ms if ours else 0) - metrics.avg_latency_ms) / metrics.total_calls
        if ours:
            metrics.cache_hits += ours.source == "cache"
            metrics.llm_calls += ours.source != "cache" and not ours.error
            metrics.timeouts += bool(ours.error) and ours.latency_ms >= self._edge.settings.timeout_ms


def _request(decision_type: Any, context: Any, heuristic_result: Any, heuristic_confidence: float) -> _Request:
    victor_type = str(getattr(decision_type, "value", decision_type))
    abstention = VictorResult(decision_type, heuristic_result, "heuristic", heuristic_confidence)
    return _Request(victor_type, context, to_query(victor_type, context) if is_allowed() else None, abstention)
