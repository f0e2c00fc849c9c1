"""The cascade: the linear tier answers when it is sure, and is blended with the network when it is not."""

import math
from collections.abc import Sequence
from pathlib import Path

from victor_edge.decisions import Decisions
from victor_edge.decisions.base import YES, Beliefs, Context, Decision
from victor_edge.decisions.tool_selection import ToolRequest
from victor_edge.runtime.backend import Judgement, ModelUnavailable
from victor_edge.runtime.embedded.linear import Floats
from victor_edge.runtime.embedded.location import locate
from victor_edge.runtime.embedded.manifest import Manifest
from victor_edge.runtime.embedded.tiers import Tiers
from victor_edge.runtime.embedded.worker import Worker, default_threads
from victor_edge.runtime.result import Source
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

    def judge(self, decisions: Sequence[Decision], context: Context, deadline: float) -> list[Judgement]:
        if (tiers := self._tiers) is None:
            raise ModelUnavailable("the provider is closed")
        if isinstance(context, ToolRequest):
            return [Judgement(self._selector.rank(context, deadline), "model")]
        moment = decisions[0].moment
        passages = moment.render(context)
        linear, judged = None, {}
        if self._effort != "network":
            linear = tiers.linear(moment.name, passages)
            gates = self._manifest.gates.get(self._effort, {})
            for decision in decisions:
                beliefs = believe(self._manifest, decision, linear=linear)
                if decision.confidence(beliefs) >= gates.get(decision.name, math.inf):
                    judged[decision] = self._judgement(decision, beliefs, "linear")
        if unsettled := [decision for decision in decisions if decision not in judged]:
            network = self._worker.run(lambda: tiers.network(moment.name, passages), deadline)
            judged |= {d: self._judgement(d, believe(self._manifest, d, linear, network), "model") for d in unsettled}
        return [judged[decision] for decision in decisions]

    def close(self) -> None:
        # llama.cpp's memory is freed with the last reference, so a pass that is under way can finish.
        self._tiers = None
        self._selector.close()
        self._worker = Worker()

    def _judgement(self, decision: Decision, beliefs: Beliefs, source: Source) -> Judgement:
        entries = self._manifest.moments[decision.moment.name]
        included = [name for name in beliefs if (least := entries[name].least_chance) and beliefs[name][YES] >= least]
        return Judgement(beliefs, source, dict.fromkeys(included, YES))


def believe(
    manifest: Manifest, decision: Decision, linear: Floats | None = None, network: Floats | None = None
) -> Beliefs:
    """Calibrated probabilities from either tier's logits, or from both."""
    entries, columns = manifest.moments[decision.moment.name], manifest.columns(decision.moment.name)
    beliefs = {}
    for question in decision.questions:
        entry, column = entries[question.name], columns[question.name]
        scale = entry.calibration
        weights = scale.blend if linear is not None and network is not None else (scale.linear, scale.network)
        tiers = [
            tier[column] * weight for tier, weight in zip((linear, network), weights, strict=True) if tier is not None
        ]
        logits = sum(tiers[1:], tiers[0]).tolist()
        top = max(logits)
        odds = [math.exp(logit - top) for logit in logits]
        total = sum(odds)
        beliefs[question.name] = {label: chance / total for label, chance in zip(entry.labels, odds, strict=True)}
    return beliefs
