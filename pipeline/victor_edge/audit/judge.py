"""The model's answers about a transcript. An audit stops rather than pass a guess off as one."""

from collections.abc import Iterator

from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.base import Context
from victor_edge.decisions.error import ErrorContext
from victor_edge.decisions.history import StepsContext
from victor_edge.decisions.result import DecisionResult
from victor_edge.files import InputError
from victor_edge.guard import Advice, Guard
from victor_edge.logs.turn import Turn
from victor_edge.runtime.provider import EdgeModelProvider

_STAGE = BUILT_IN["STAGE_TRANSITION"]
_NEEDED = ("LOOP_DETECTION", "CONTINUATION_ACTION", "ERROR_CLASSIFICATION", _STAGE.name)


class Judge:
    def __init__(self, edge: EdgeModelProvider) -> None:
        self._edge, self._guard = edge, Guard(edge)
        settings = edge.settings
        for decision in _NEEDED:
            if not settings.enabled or settings.provider == "disabled" or not settings.of(decision).enabled:
                raise InputError(f"the audit needs the model's {decision}: it is turned off in the settings")

    def interventions(self, turn: Turn, has_tools: bool) -> Iterator[tuple[int, Advice]]:
        """What the guard would have done in a turn, each with the place of the step before it."""
        for place, advice in self._guard.replay(turn, has_tools):
            if advice.error:
                raise InputError(f"the audit needs the model: {advice.error}")
            if advice.action != "none":
                yield place, advice

    def stage(self, history: StepsContext) -> str:
        """A tool such as `Read` names its stage, which spares the model."""
        named = _STAGE.rule(history)
        return named["stage"] if named else self._ask(_STAGE.name, history).output.stage

    def error_type(self, error: str) -> tuple[str | None, float]:
        """The type, or None where the model is unsure, and the model's confidence."""
        result = self._ask("ERROR_CLASSIFICATION", ErrorContext(error_message=error))
        return None if result.unsure else result.output.error_type, result.confidence

    def _ask(self, decision: str, context: Context) -> DecisionResult:
        result = self._edge.classify_sync(decision, context)
        if result.error:
            raise InputError(f"the audit needs the model's {decision}: {result.error}")
        return result
