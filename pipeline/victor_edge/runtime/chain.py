"""What answers when the cache does not: an exact rule, the edge model, the cloud if allowed, and last a guess."""

import time
from collections.abc import Callable
from typing import NamedTuple

from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.base import Answer, Context, Decision, Output
from victor_edge.decisions.names import explain
from victor_edge.decisions.result import LATE, Source
from victor_edge.decisions.tool_call import ProposedCall, check_call
from victor_edge.model import ModelUnavailable
from victor_edge.runtime.answer_caps import within_limits
from victor_edge.runtime.backend import Backend, Prediction
from victor_edge.runtime.settings import EdgeSettings


class SourcedAnswer(NamedTuple):
    answer: Answer
    source: Source
    error: str | None = None


SourcedAnswers = dict[Decision, SourcedAnswer]


class Chain:
    def __init__(self, settings: EdgeSettings, warn: Callable[[str], object]) -> None:
        self._settings, self._warn = settings, warn
        self._edge: Backend | None = None
        self._cloud: Backend | None = None
        self.load_error: str | None = None
        if settings.enabled and settings.provider != "disabled":
            self._edge, self.load_error = self._load(_embedded if settings.provider == "embedded" else _ollama)
            if settings.cloud_fallback:
                self._cloud, _ = self._load(_cloud)
        self._absence = self.load_error
        self.decisions = self._edge.decisions if self._edge else BUILT_IN

    def decide(self, decisions: list[Decision], context: Context, deadline: float) -> SourcedAnswers:
        """Answers decisions about one moment. Raises only where a rule cannot read the context."""
        outcomes: SourcedAnswers = {}
        for_model = []
        for decision in decisions:
            exact = _exact(decision, context, deadline)
            if exact:
                outcomes[decision] = SourcedAnswer(decision.answer(**exact), "heuristic")
            elif self._settings.of(decision.name).enabled:
                for_model.append(decision)
            else:
                outcomes[decision] = SourcedAnswer(decision.guess(context), "heuristic")
        if for_model:
            predictions, failure = self._judge(for_model, context, deadline)
            for decision in for_model:
                outcomes[decision] = self._outcome(decision, context, predictions.get(decision), failure)
        return {
            decision: SourcedAnswer(within_limits(answer, context, self._settings), source, error)
            for decision, (answer, source, error) in outcomes.items()
        }

    def close(self) -> None:
        backends = self._edge, self._cloud
        self._absence, self._cloud, self._edge = "the provider is closed", None, None
        for backend in filter(None, backends):
            backend.close()

    def _load(self, open_backend: Callable[[EdgeSettings], Backend]) -> tuple[Backend | None, str | None]:
        try:
            return open_backend(self._settings), None
        except Exception as error:
            return None, self._failed(error)

    def _judge(
        self, decisions: list[Decision], context: Context, deadline: float
    ) -> tuple[dict[Decision, Prediction], str | None]:
        """The predictions that could be had, and why the edge model gave no others."""
        edge, cloud, failure = self._edge, self._cloud, self._absence
        try:
            if edge:
                # The embedded model's linear tier takes no time to speak of, so it answers even past the deadline.
                if self._settings.provider != "embedded":
                    _check_time(deadline)
                return _ask(edge, decisions, context, deadline), "the model was not trained for this decision"
        except ModelUnavailable as error:
            failure = self._failed(error)
        except Exception as error:
            # A model that is slow, or trips over one input, is not unavailable: the text stays on this machine.
            return {}, self._failed(error)
        if not cloud:
            return {}, failure
        try:
            _check_time(deadline)
            return _ask(cloud, decisions, context, deadline), failure
        except Exception as error:
            return {}, f"{failure}; {self._failed(error, 'cloud_fallback: ')}"

    def _outcome(
        self, decision: Decision, context: Context, prediction: Prediction | None, failure: str | None
    ) -> SourcedAnswer:
        """The prediction's answer, or the rule's if there is no prediction or the rule fires on an unsure one."""
        if prediction is None:
            return SourcedAnswer(decision.guess(context), "heuristic", failure)
        probabilities, source, chosen, late = prediction
        error = failure if source == "cloud" else None
        if late:
            error = self._failed(TimeoutError())
        if isinstance(probabilities, Answer):
            return SourcedAnswer(probabilities, source, error)
        answer = decision.read(probabilities, fixed=chosen)
        ruled = answer.confidence < self._settings.confidence_threshold and decision.rule(context)
        if ruled:
            return SourcedAnswer(decision.read(probabilities, fixed=decision.labels(ruled)), "heuristic", error)
        return SourcedAnswer(answer, source, error)

    def _failed(self, error: Exception, prefix: str = "") -> str:
        problem = LATE if isinstance(error, TimeoutError) else explain(error)
        problem = prefix + (problem or repr(error))
        self._warn(f"{problem}; falling back")
        return problem


# Each back end is imported only when it is chosen: NumPy and an HTTP client take time to load.


def _embedded(settings: EdgeSettings) -> Backend:
    from victor_edge.runtime.embedded.cascade import EmbeddedModel

    return EmbeddedModel(settings)


def _ollama(settings: EdgeSettings) -> Backend:
    from victor_edge.runtime.remote import OllamaModel

    return OllamaModel(settings)


def _cloud(settings: EdgeSettings) -> Backend:
    from victor_edge.runtime.remote import CloudModel

    return CloudModel(settings)


def _exact(decision: Decision, context: Context, deadline: float) -> Output | None:
    # Checking a call against its schema is the one rule that can take long.
    return check_call(context, deadline) if isinstance(context, ProposedCall) else decision.exact(context)


def _check_time(deadline: float) -> None:
    if time.monotonic() >= deadline:
        raise TimeoutError


def _ask(backend: Backend, decisions: list[Decision], context: Context, deadline: float) -> dict[Decision, Prediction]:
    served = [decision for decision in decisions if backend.serves(decision)]
    return dict(zip(served, backend.judge(served, context, deadline), strict=True)) if served else {}
