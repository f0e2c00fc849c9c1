"""The entry point: every decision gets an answer by its deadline, from the cache or else from the chain."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from victor_edge.decisions.base import Context, Decision, Moment
from victor_edge.decisions.names import explain
from victor_edge.decisions.result import LATE, DecisionResult
from victor_edge.runtime.batches import map_in_parallel
from victor_edge.runtime.cache import Cache
from victor_edge.runtime.chain import Chain, SourcedAnswer, SourcedAnswers
from victor_edge.runtime.contexts import ContextReader
from victor_edge.runtime.embedded.worker import parallel_passes
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS, EdgeSettings

if TYPE_CHECKING:
    from victor_edge.decision_log.writer import LogWriter

logger = logging.getLogger("victor_edge")
logger.addHandler(logging.NullHandler())

T = TypeVar("T")

_MOST_WARNINGS = 100


class _Call(NamedTuple):
    start: float
    deadline: float
    decisions: list[Decision]
    key: int | None
    settled: SourcedAnswers
    """From the cache, or for a context that was refused."""
    contexts: dict[Moment, Context]
    conversation: object


class EdgeModelProvider:
    """Answers decisions within a deadline. One instance serves all threads and tasks.

    A failure of the model, or a malformed context, gives a result whose `error` says why, and whose `source` says
    who answered instead. Only an unknown decision raises, since it has no answer to fall back on.
    """

    def __init__(self, settings: EdgeSettings | None = None) -> None:
        self.settings = settings or EdgeSettings()
        self.warnings: list[str] = []
        """What has gone wrong so far, each problem once."""
        # The parts hold no reference to the provider, so that dropping it frees the model at once.
        self._warn = _warner(self.warnings)
        self._cache = Cache(self.settings.cache_ttl)
        self._contexts = ContextReader()
        self._chain = Chain(self.settings, self._warn)
        self._recorder = self._open_log()
        self.load_error = self._chain.load_error
        """Why the model could not be loaded."""
        self.decisions = self._chain.decisions
        for name in () if self.load_error else self.settings.decisions:
            try:
                self.decisions[name]
            except ValueError as error:
                self._warn(f"settings: {error}")

    def classify_sync(self, decision_type: str, context: Any, timeout_ms: float | None = None) -> DecisionResult:
        """`context` is the decision's context as a dict, or a string that stands for its main text."""
        return self.classify_many_sync([decision_type], context, timeout_ms)[0]

    async def classify(self, decision_type: str, context: Any, timeout_ms: float | None = None) -> DecisionResult:
        return (await self.classify_many([decision_type], context, timeout_ms))[0]

    def classify_many_sync(
        self, decision_types: Sequence[str], context: Any, timeout_ms: float | None = None
    ) -> list[DecisionResult]:
        """Several decisions about one context, for the price of one forward pass."""
        call = self._begin(decision_types, context, timeout_ms)
        return self._finish(call, self._decide(call))

    async def classify_many(
        self, decision_types: Sequence[str], context: Any, timeout_ms: float | None = None
    ) -> list[DecisionResult]:
        import asyncio  # Loaded already wherever this runs; other programs save its 20 ms.

        call = self._begin(decision_types, context, timeout_ms)
        if any(decision not in call.settled for decision in call.decisions):
            # The host's thread pool may be full or shut down, so the deadline is kept here too.
            with suppress(TimeoutError, RuntimeError):
                async with asyncio.timeout(call.deadline - time.monotonic()):
                    return self._finish(call, await asyncio.to_thread(self._decide, call))
        return self._finish(call, self._decide(call._replace(deadline=call.start)))

    def classify_batch(
        self, questions: Iterable[tuple[Sequence[str], Any]], timeout_ms: float | None = None
    ) -> Iterator[list[DecisionResult]]:
        """What `classify_many_sync` gives for each pair of decision types and context: in order, on all cores.

        The timeout is for each pair. By default it is long, so that a busy machine does not change the answers.
        """
        timeout_ms = self.settings.patient_ms if timeout_ms is None else timeout_ms
        return map_in_parallel(
            lambda question: self.classify_many_sync(*question, timeout_ms),
            questions,
            parallel_passes(),
            key=lambda question: self._cache.key(question[1]),
        )

    def search_tools(self, query: str, tools: Iterable[Any], k: int = 5, timeout_ms: float | None = None) -> list[str]:
        """The names of the `k` tools that fit a query best, best first. Tools may be in any dialect.

        It waits for a new catalog's index, unless `timeout_ms` is given here or in the settings. If the model is late
        or fails, tools are ranked by the words that they share with the query, and `warnings` says so.
        """
        if k < 1:
            return []
        if timeout_ms is None and "timeout_ms" not in self.settings.model_fields_set:
            timeout_ms = self.settings.patient_ms
        catalog = tools if isinstance(tools, str | dict) or not isinstance(tools, Iterable) else list(tools)
        context = {"user_message": query, "available_tools": catalog, "top_k": k}
        return self.classify_sync("TOOL_SELECTION", context, timeout_ms).output.tools

    def shadow(self, decision_type: str, context: Any, host_answer: T) -> T:
        """Logs our answer beside the host's, and returns the host's as it is. Without a log it does nothing."""
        if self._recorder:
            call = self._begin([decision_type], context, None)
            self._finish(call, self._decide(call), host_answer)
        return host_answer

    def record_tools(self, decision_id: str | None, used: Iterable[str], offered: Iterable[str] | None = None) -> None:
        """Logs the tools that were called after a `TOOL_SELECTION`, and those offered if they were not its answer."""
        if self._recorder and decision_id:
            self._recorder.note("tools", decision_id, used=list(dict.fromkeys(used)), offered=offered and list(offered))

    def record_stop(self, decision_id: str | None, premature: bool) -> None:
        """Logs whether stopping at the reply that a decision was about left the work unfinished."""
        if self._recorder and decision_id:
            self._recorder.note("stop", decision_id, premature=bool(premature))

    def correct(self, decision_id: str | None, output: Any = None, **fields: Any) -> None:
        """Logs the right answer: its headline value, a dict of fields, or keywords. Raises ValueError if it cannot."""
        if not self._recorder:
            raise ValueError("corrections are kept in the decision log; turn it on with the `log` setting")
        if output is not None and fields:
            raise ValueError("give the right answer either as one value or as keywords")
        self._recorder.correct(str(decision_id), fields or output, self.decisions)

    def flush(self) -> None:
        """Waits until the log holds every decision so far."""
        if self._recorder:
            self._recorder.flush()

    def close(self) -> None:
        """Frees the model. Later decisions fall back."""
        self._chain.close()
        self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open_log(self) -> "LogWriter | None":
        if not self.settings.log:
            return None
        from victor_edge.decision_log.writer import LogWriter

        try:
            return LogWriter(self.settings.log, self.settings.log_max_mb, self._warn)
        except Exception as error:
            self._warn(f"nothing is logged: {error}")
            return None

    def _begin(self, decision_types: Sequence[str], context: Any, timeout_ms: float | None) -> _Call:
        """Runs on the caller's thread, and is all that a cache hit needs."""
        start, decisions = time.monotonic(), [self.decisions[name] for name in decision_types]
        seconds = min(self.settings.timeout_ms if timeout_ms is None else timeout_ms, LONGEST_TIMEOUT_MS) / 1000
        conversation = context.get("conversation_id") if isinstance(context, dict) else None
        call = _Call(start, start + seconds, decisions, self._cache.key(context), {}, {}, conversation)
        for decision in decisions:
            answer = self._cache.get(decision.name, call.key)
            if answer:
                call.settled[decision] = SourcedAnswer(answer, "cache")
            if (self._recorder or not answer) and decision.moment not in call.contexts:
                try:
                    call.contexts[decision.moment] = self._contexts.read(decision.moment, context)
                except Exception as error:
                    call.settled[decision] = self._refuse(decision, error)
        return call

    def _decide(self, call: _Call) -> SourcedAnswers:
        outcomes: SourcedAnswers = {}
        for moment, context in call.contexts.items():
            asked = [d for d in dict.fromkeys(call.decisions) if d.moment is moment and d not in call.settled]
            try:
                outcomes |= self._chain.decide(asked, context, call.deadline)
            except Exception as error:
                outcomes |= {decision: self._refuse(decision, error) for decision in asked}
        for decision, outcome in outcomes.items():
            # From the cache, a rule's answer or a late one would pass for the model's best.
            if outcome.source != "heuristic" and outcome.error != LATE:
                self._cache.put(decision.name, call.key, outcome.answer)
        return outcomes

    def _finish(self, call: _Call, decided: SourcedAnswers, host_answer: object = None) -> list[DecisionResult]:
        results = []
        for decision in call.decisions:
            answer, source, error = decided.get(decision) or call.settled[decision]
            unsure = answer.confidence < self.settings.confidence_threshold or answer.confidence == 0
            context = call.contexts.get(decision.moment) if self._recorder else None
            log_id = os.urandom(8).hex() if context else None
            latency_ms = (time.monotonic() - call.start) * 1000
            results.append(
                DecisionResult(decision.name, answer, answer.confidence, unsure, source, latency_ms, error, log_id)
            )
            if self._recorder and context:
                self._recorder.decision(results[-1], context, call.conversation, host_answer)
        return results

    def _refuse(self, decision: Decision, error: Exception) -> SourcedAnswer:
        self._warn(f"{decision.moment.name} context: {explain(error)}; falling back")
        return SourcedAnswer(decision.guess(None), "heuristic", explain(error))


def _warner(warnings: list[str]) -> Callable[[str], None]:
    def warn(problem: str) -> None:
        if problem not in warnings and len(warnings) < _MOST_WARNINGS:
            warnings.append(problem)
            logger.warning("%s", problem)

    return warn
