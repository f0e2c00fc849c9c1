"""The chain that answers a decision: cache, model, heuristic."""

import logging
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.base import Answer, Context, Decision
from victor_edge.decisions.names import explain, resolve
from victor_edge.runtime.backend import Backend, Judgement, ModelUnavailable
from victor_edge.runtime.cache import Cache
from victor_edge.runtime.limits import within_limits
from victor_edge.runtime.result import DecisionResult, Source
from victor_edge.runtime.settings import EdgeSettings

logger = logging.getLogger("victor_edge")
logger.addHandler(logging.NullHandler())

_MOST_WARNINGS = 100


class _Outcome(NamedTuple):
    answer: Answer
    source: Source
    error: str | None = None


class EdgeModelProvider:
    """Answers decisions within a deadline. One instance serves all threads and tasks.

    A failure of the model, or a malformed context, gives a result whose `source` is `heuristic` and whose `error`
    says why. Only an unknown decision raises, since it has no answer to fall back on.
    """

    def __init__(self, settings: EdgeSettings | None = None) -> None:
        self.settings = settings or EdgeSettings()
        self.load_error: str | None = None
        """Why the model could not be loaded."""
        self._cache = Cache(self.settings.cache_ttl)
        self._warned: set[str] = set()
        self._backend = self._load()
        self.decisions = self._backend.decisions if self._backend else BUILT_IN
        for name in self.settings.decisions if self._backend else ():
            try:
                resolve("decision", name, (decision.name for decision in self.decisions))
            except ValueError as error:
                self._warn(f"settings: {error}")

    def classify_sync(self, decision_type: str, context: Any, timeout_ms: float | None = None) -> DecisionResult:
        """`context` is the decision's context as a dict, or a string that stands for its main text."""
        return self._classify([self.decisions[decision_type]], context, time.monotonic(), timeout_ms)[0]

    async def classify(self, decision_type: str, context: Any, timeout_ms: float | None = None) -> DecisionResult:
        return (await self.classify_many([decision_type], context, timeout_ms))[0]

    def classify_many_sync(
        self, decision_types: Sequence[str], context: Any, timeout_ms: float | None = None
    ) -> list[DecisionResult]:
        """Several decisions about one context, for the price of one forward pass."""
        return self._classify([self.decisions[name] for name in decision_types], context, time.monotonic(), timeout_ms)

    async def classify_many(
        self, decision_types: Sequence[str], context: Any, timeout_ms: float | None = None
    ) -> list[DecisionResult]:
        import asyncio  # Loaded already wherever this runs; other programs save its 20 ms.

        start, decisions = time.monotonic(), [self.decisions[name] for name in decision_types]
        try:
            async with asyncio.timeout(self._seconds(timeout_ms)):
                return await asyncio.to_thread(self._classify, decisions, context, start, timeout_ms)
        except (TimeoutError, RuntimeError):
            # The host's thread pool may be full or shut down, so the deadline is kept here too.
            return self._classify(decisions, context, start, timeout_ms=0)

    def close(self) -> None:
        """Frees the model. Later decisions fall back."""
        if self._backend:
            self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _load(self) -> Backend | None:
        if not self.settings.enabled or self.settings.provider == "disabled":
            return None
        try:
            from victor_edge.runtime.embedded.model import EmbeddedModel

            return EmbeddedModel(self.settings)
        except Exception as error:
            self.load_error = explain(error)
            self._warn(self.load_error)
            return None

    def _seconds(self, timeout_ms: float | None) -> float:
        return (self.settings.timeout_ms if timeout_ms is None else timeout_ms) / 1000

    def _classify(
        self, decisions: list[Decision], context: Any, start: float, timeout_ms: float | None
    ) -> list[DecisionResult]:
        key = self._cache.key(context)
        outcomes = {d: _Outcome(answer, "cache") for d in decisions if (answer := self._cache.get(d.name, key))}
        for moment in dict.fromkeys(d.moment for d in decisions if d not in outcomes):
            asked = [d for d in decisions if d.moment is moment and d not in outcomes]
            try:
                outcomes |= self._decide(asked, moment.parse(context), start + self._seconds(timeout_ms))
            except Exception as error:
                self._warn(f"{moment.name} context: {explain(error)}")
                outcomes |= {d: _Outcome(d.guess(None), "heuristic", explain(error)) for d in asked}
            for decision in asked:
                # A rule's answer is not remembered: from the cache it would pass for the model's.
                if outcomes[decision].source != "heuristic":
                    self._cache.put(decision.name, key, outcomes[decision].answer)
        return [self._result(decision, outcomes[decision], start) for decision in decisions]

    def _decide(self, decisions: list[Decision], context: Context, deadline: float) -> dict[Decision, _Outcome]:
        outcomes = {d: _Outcome(d.answer(**exact), "heuristic") for d in decisions if (exact := d.exact(context))}
        wanted = [d for d in decisions if d not in outcomes and self.settings.of(d.name).enabled]
        failure = self.load_error
        if self._backend and wanted:
            served = [decision for decision in wanted if self._backend.serves(decision)]
            failure = "the model was not trained for this decision"
            try:
                judgements = self._backend.judge(served, context, deadline) if served else []
                outcomes |= {d: self._weigh(d, context, judged) for d, judged in zip(served, judgements, strict=True)}
            except TimeoutError:
                failure = self._warn("the model did not answer in time")
            except Exception as error:
                failure = self._warn(str(error) if isinstance(error, ModelUnavailable) else repr(error))
        for d in decisions:
            outcome = outcomes.get(d) or _Outcome(d.guess(context), "heuristic", failure if d in wanted else None)
            outcomes[d] = outcome._replace(answer=within_limits(outcome.answer, context, self.settings))
        return outcomes

    def _weigh(self, decision: Decision, context: Context, judgement: Judgement) -> _Outcome:
        if isinstance(judgement.beliefs, Answer):
            return _Outcome(judgement.beliefs, judgement.source)
        answer = decision.read(judgement.beliefs)
        if answer.confidence < self.settings.confidence_threshold and (ruled := decision.rule(context)):
            return _Outcome(decision.read(judgement.beliefs, fixed=decision.labels(ruled)), "heuristic")
        return _Outcome(answer, judgement.source)

    def _result(self, decision: Decision, outcome: _Outcome, start: float) -> DecisionResult:
        answer = outcome.answer
        unsure = answer.confidence < self.settings.confidence_threshold or answer.confidence == 0
        latency_ms = (time.monotonic() - start) * 1000
        return DecisionResult(
            decision.name, answer, answer.confidence, unsure, outcome.source, latency_ms, outcome.error
        )

    def _warn(self, problem: str) -> str:
        if problem not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(problem)
            logger.warning("%s; falling back to rules", problem)
        return problem
