"""The cascade: the linear tier answers when it is sure, and is blended with the network when it is not."""

import math
from collections.abc import Sequence
from pathlib import Path

from victor_edge.decisions import Decisions
from victor_edge.decisions.base import YES, Context, Decision, Probabilities
from victor_edge.decisions.result import Source
from victor_edge.decisions.tool_selection import ToolRequest
from victor_edge.model import ModelUnavailable
from victor_edge.model.probabilities import predict_proba
from victor_edge.model.tiers import Tiers
from victor_edge.runtime.backend import Prediction
from victor_edge.runtime.embedded.location import locate
from victor_edge.runtime.embedded.worker import Worker, default_threads
from victor_edge.runtime.settings import EdgeSettings
from victor_edge.runtime.tools.selector import ToolSelector


class EmbeddedModel:
    def __init__(self, settings: EdgeSettings) -> None:
        self.path: Path = locate(settings.model)
        tiers = Tiers(self.path, settings.threads or default_threads())
        self._tiers: Tiers | None = tiers
        self._manifest = tiers.manifest
        self._effort = settings.effort
        self._worker = Worker()
        self._selector = ToolSelector(settings)
        self.decisions = Decisions(self._manifest.declared)

    def serves(self, decision: Decision) -> bool:
        return not decision.learned or self._manifest.serves(decision)

    def judge(self, decisions: Sequence[Decision], context: Context, deadline: float) -> list[Prediction]:
        if (tiers := self._tiers) is None:
            raise ModelUnavailable("the provider is closed")
        if isinstance(context, ToolRequest):
            return [Prediction(self._selector.rank(context, deadline), "model")]
        moment = decisions[0].moment
        passages = moment.render(context)
        linear, judged = None, {}
        if self._effort != "network":
            linear = tiers.linear(moment.name, passages)
            gates = self._manifest.gates.get(self._effort, {})
            for decision in decisions:
                probabilities = predict_proba(self._manifest, decision, linear=linear)
                if decision.confidence(probabilities) >= gates.get(decision.name, math.inf):
                    judged[decision] = self._prediction(decision, probabilities, "linear")
        if unsettled := [decision for decision in decisions if decision not in judged]:
            network = self._worker.run(lambda: tiers.network(moment.name, passages), deadline)
            judged |= {
                d: self._prediction(d, predict_proba(self._manifest, d, linear, network), "model") for d in unsettled
            }
        return [judged[decision] for decision in decisions]

    def close(self) -> None:
        # llama.cpp's memory is freed with the last reference, so a pass that is under way can finish.
        self._tiers = None
        self._selector.close()
        self._worker = Worker()

    def _prediction(self, decision: Decision, probabilities: Probabilities, source: Source) -> Prediction:
        entries = self._manifest.moments[decision.moment.name]
        included = [
            name
            for name in probabilities
            if (least := entries[name].least_chance) and probabilities[name][YES] >= least
        ]
        return Prediction(probabilities, source, dict.fromkeys(included, YES))
