"""What answers when the cache does not: an exact rule, the edge model, the cloud if allowed, and last a guess."""

import time
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.base import Answer, Context, Decision
from victor_edge.decisions.names import explain
from victor_edge.decisions.result import Source
from victor_edge.model import ModelUnavailable
from victor_edge.runtime.answer_caps import within_limits
from victor_edge.runtime.backend import Backend, Prediction
from victor_edge.runtime.settings import EdgeSettings

# Imported only when chosen: llama.cpp may be missing, and an HTTP client takes time to load.
_BACKENDS = {
    "embedded": ("embedded.cascade", "EmbeddedModel"),
    "ollama": ("remote", "OllamaModel"),
    "cloud": ("remote", "CloudModel"),
}


class SourcedAnswer(NamedTuple):
    answer: Answer
    source: Source
    error: str | None = None


SourcedAnswers = dict[Decision, SourcedAnswer]


class Chain:
    def __init__(self, settings: EdgeSettings, warn: Callable[[str], object]) -> None:
        self._settings, self._warn = settings, warn
        on = settings.enabled and settings.provider != "disabled"
        self._edge, self.load_error = self._load(settings.provider) if on else (None, None)
        self._cloud = self._load("cloud")[0] if on and settings.cloud_fallback else None
        self._absence = self.load_error
        self.decisions = self._edge.decisions if self._edge else BUILT_IN

    def decide(self, decisions: list[Decision], context: Context, deadline: float) -> SourcedAnswers:
        """Answers decisions about one moment. Raises only where a rule cannot read the context."""
        outcomes = {d: SourcedAnswer(d.answer(**exact), "heuristic") for d in decisions if (exact := d.exact(context))}
        if wanted := [d for d in decisions if d not in outcomes and self._settings.of(d.name).enabled]:
            predictions, failure = self._judge(wanted, context, deadline)
            for d in wanted:
                by_edge = d in predictions and predictions[d].source != "cloud"
                outcomes[d] = SourcedAnswer(*self._weigh(d, context, predictions.get(d)), None if by_edge else failure)
        for d in decisions:
            answer, source, error = outcomes.get(d) or SourcedAnswer(d.guess(context), "heuristic")
            outcomes[d] = SourcedAnswer(within_limits(answer, context, self._settings), source, error)
        return outcomes

    def close(self) -> None:
        backends = self._edge, self._cloud
        self._absence, self._cloud, self._edge = "the provider is closed", None, None
        for backend in filter(None, backends):
            backend.close()

    def _load(self, name: str) -> tuple[Backend | None, str | None]:
        module, backend = _BACKENDS[name]
        try:
            return getattr(import_module(f"victor_edge.runtime.{module}"), backend)(self._settings), None
        except Exception as error:
            return None, self._failed(error)

    def _judge(
        self, decisions: list[Decision], context: Context, deadline: float
    ) -> tuple[dict[Decision, Prediction], str | None]:
        """The judgements that could be had, and why the edge model gave no others."""
        failure = self._absence
        try:
            if edge := self._edge:
                return _ask(edge, decisions, context, deadline), "the model was not trained for this decision"
        except ModelUnavailable as error:
            failure = self._failed(error)
        except Exception as error:
            # A model that is slow, or trips over one input, is not unavailable: the text stays on this machine.
            return {}, self._failed(error)
        try:
            return _ask(cloud, decisions, context, deadline) if (cloud := self._cloud) else {}, failure
        except Exception as error:
            return {}, f"{failure}; {self._failed(error, 'cloud_fallback: ')}"

    def _weigh(self, decision: Decision, context: Context, prediction: Prediction | None) -> tuple[Answer, Source]:
        if prediction is None:
            return decision.guess(context), "heuristic"
        if isinstance(prediction.probabilities, Answer):
            return prediction.probabilities, prediction.source
        answer = decision.read(prediction.probabilities, fixed=prediction.chosen)
        if answer.confidence < self._settings.confidence_threshold and (ruled := decision.rule(context)):
            return decision.read(prediction.probabilities, fixed=decision.labels(ruled)), "heuristic"
        return answer, prediction.source

    def _failed(self, error: Exception, prefix: str = "") -> str:
        problem = "the model did not answer in time" if isinstance(error, TimeoutError) else explain(error)
        problem = prefix + (problem or repr(error))
        self._warn(f"{problem}; falling back")
        return problem


def _ask(backend: Backend, decisions: list[Decision], context: Context, deadline: float) -> dict[Decision, Prediction]:
    if time.monotonic() >= deadline:
        raise TimeoutError
    served = [decision for decision in decisions if backend.serves(decision)]
    return dict(zip(served, backend.judge(served, context, deadline), strict=True)) if served else {}
