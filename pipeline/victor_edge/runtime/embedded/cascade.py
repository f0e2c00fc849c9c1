"""The cascade: the linear tier, each early exit, and the whole network. The first that is sure enough answers."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from victor_edge.decisions import Decisions
from victor_edge.decisions.base import YES, Context, Decision, Probabilities
from victor_edge.decisions.result import Source
from victor_edge.decisions.text import Passage
from victor_edge.decisions.tool_selection import ToolRequest
from victor_edge.model import ModelUnavailable
from victor_edge.model.gating import reading_length, weighed_confidence
from victor_edge.model.linear import Floats
from victor_edge.model.probabilities import predict_proba
from victor_edge.model.tiers import Tiers
from victor_edge.runtime.backend import Prediction
from victor_edge.runtime.embedded.location import locate
from victor_edge.runtime.embedded.worker import Worker, default_threads, parallel_passes
from victor_edge.runtime.settings import EdgeSettings
from victor_edge.runtime.tools.selector import ToolSelector

_NETWORK_VETO = 1 / 3
"""An alarm that the network alone finds less likely rests on words out of context: "I'll..." in a requested plan."""


class _Stage(NamedTuple):
    """The logits so far, in the order of `predict_proba`'s arguments."""

    linear: Floats | None
    network: Floats | None = None
    layer: int | None = None


class _Progress:
    """How far one call has come. A late caller reads it while the network's thread may still be adding to it."""

    def __init__(self, decisions: Sequence[Decision], length: int) -> None:
        self.length = length
        self.unsettled = list(decisions)
        self.settled: dict[Decision, Prediction] = {}
        self.stage: _Stage | None = None


class EmbeddedModel:
    def __init__(self, settings: EdgeSettings) -> None:
        self.path: Path = locate(settings.model)
        models = Tiers(self.path, settings.threads or default_threads(), settings.engine).models
        self._tiers: dict[str, Tiers] | None = {moment: tiers for tiers in models for moment in tiers.manifest.moments}
        self._manifests = {moment: tiers.manifest for moment, tiers in self._tiers.items()}
        self._effort = settings.effort
        self._worker = Worker(parallel_passes())
        self._selector = ToolSelector(settings)
        self.decisions = Decisions(declaration for tiers in models for declaration in tiers.manifest.declared)

    def serves(self, decision: Decision) -> bool:
        manifest = self._manifests.get(decision.moment.name)
        return not decision.learned or (manifest is not None and manifest.serves(decision))

    def judge(self, decisions: Sequence[Decision], context: Context, deadline: float) -> list[Prediction]:
        by_moment = self._tiers
        if by_moment is None:
            raise ModelUnavailable("the provider is closed")
        if isinstance(context, ToolRequest):
            if time.monotonic() >= deadline:
                raise TimeoutError
            return [Prediction(self._selector.rank(context, deadline), "model")]
        moment = decisions[0].moment
        tiers = by_moment[moment.name]
        passages = tiers.manifest.passages(moment, context)
        progress = _Progress(decisions, reading_length(passages))
        linear = None if self._effort == "network" else tiers.linear(moment.name, passages)
        if linear is not None:
            self._settle(progress, _Stage(linear), tiers.manifest.gates.get(self._effort, {}))
        if progress.unsettled:
            try:
                self._worker.run_here_if_free(
                    lambda: self._run_network(tiers, passages, linear, progress, deadline), deadline
                )
            except TimeoutError:
                return [progress.settled.get(d) or self._late_prediction(d, progress.stage) for d in decisions]
        return [progress.settled[decision] for decision in decisions]

    def close(self) -> None:
        # The engine's memory is freed with the last reference, so a pass that is under way can finish.
        self._tiers = None
        self._selector.close()
        self._worker = Worker()

    def _run_network(
        self, tiers: Tiers, passages: list[Passage], linear: Floats | None, progress: _Progress, deadline: float
    ) -> None:
        """Runs layers until every decision is settled, or the deadline has passed."""
        exit_gates = tiers.manifest.exit_gates.get(self._effort, {})
        for layer, logits in tiers.network_logits(progress.unsettled[0].moment.name, passages):
            stage = _Stage(linear, logits, layer)
            if layer is None:
                progress.settled |= {d: self._final_prediction(d, stage) for d in progress.unsettled}
                return
            if linear is not None:
                self._settle(progress, stage, exit_gates.get(layer, {}))
            if not progress.unsettled:
                return
            if time.monotonic() >= deadline:
                raise TimeoutError

    def _settle(self, progress: _Progress, stage: _Stage, gates: Mapping[str, float]) -> None:
        """Settles each decision whose confidence reaches its own gate, whatever was asked beside it."""
        for decision in progress.unsettled:
            if decision.name in gates:
                manifest = self._manifests[decision.moment.name]
                probabilities = predict_proba(manifest, decision, *stage)
                if manifest.gates_weigh_length:
                    confidence = weighed_confidence(decision, probabilities, progress.length)
                else:
                    confidence = decision.confidence(probabilities)
                if confidence >= gates[decision.name]:
                    progress.settled[decision] = self._prediction(decision, probabilities, stage)
        progress.unsettled = [decision for decision in progress.unsettled if decision not in progress.settled]
        progress.stage = stage

    def _final_prediction(self, decision: Decision, stage: _Stage) -> Prediction:
        manifest = self._manifests[decision.moment.name]
        probabilities = predict_proba(manifest, decision, *stage)
        if decision.chance_of_alarm(probabilities) > 0.5:
            alone = predict_proba(manifest, decision, network=stage.network)
            if decision.chance_of_alarm(alone) < _NETWORK_VETO:
                probabilities = alone
        return self._prediction(decision, probabilities, stage)

    def _late_prediction(self, decision: Decision, stage: _Stage | None) -> Prediction:
        if stage is None:
            raise TimeoutError
        probabilities = predict_proba(self._manifests[decision.moment.name], decision, *stage)
        return self._prediction(decision, probabilities, stage)._replace(late=True)

    def _prediction(self, decision: Decision, probabilities: Probabilities, stage: _Stage) -> Prediction:
        entries = self._manifests[decision.moment.name].moments[decision.moment.name]
        included = {}
        for name in probabilities:
            least = entries[name].least_chance
            if least and probabilities[name][YES] >= least:
                included[name] = YES
        source: Source = "linear" if stage.network is None else "model"
        return Prediction(probabilities, source, included)
