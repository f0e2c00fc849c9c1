"""Asking the model about a transcript, and only where the answer can matter."""

from victor_edge import EdgeModelProvider
from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.base import Context
from victor_edge.decisions.error import ErrorContext
from victor_edge.decisions.first_rendering import echoes
from victor_edge.decisions.history import StepsContext
from victor_edge.decisions.reply import ReplyContext, is_brief_statement
from victor_edge.decisions.result import DecisionResult
from victor_edge.files import InputError

_STAGE = BUILT_IN["STAGE_TRANSITION"]


class Judge:
    """A finding needs an answer that the model is sure of."""

    def __init__(self, edge: EdgeModelProvider) -> None:
        self._edge = edge

    def stage(self, history: StepsContext) -> str:
        """A tool such as `Read` names its stage, which spares the model."""
        named = _STAGE.rule(history)
        return named["stage"] if named else self._ask([_STAGE.name], history)[0].output.stage

    def loop(self, history: StepsContext) -> DecisionResult | None:
        if not may_be_loop(history):
            return None
        (result,) = self._ask(["LOOP_DETECTION"], history)
        return result if result.output.is_loop and not result.unsure else None

    def early_stop(self, reply: ReplyContext) -> DecisionResult | None:
        """Waiting for the user or for a job leaves work undone too, but is no fault."""
        if is_brief_statement(reply.response):
            return None
        completion, action = self._ask(["COMPLETION_DETECTION", "CONTINUATION_ACTION"], reply)
        early = not completion.output.is_complete and action.output.action == "prompt_tool_call"
        return action if early and not action.unsure else None

    def permanent(self, error: str) -> DecisionResult | None:
        (result,) = self._ask(["ERROR_CLASSIFICATION"], ErrorContext(error_message=error))
        return result if result.output.error_type == "permanent" and not result.unsure else None

    def _ask(self, decisions: list[str], context: Context) -> list[DecisionResult]:
        results = self._edge.classify_many_sync(decisions, context)
        for result in results:
            if result.error or not result.confidence:
                cause = result.error or "it is turned off in the settings"
                raise InputError(f"the audit needs the model's {result.decision_type}: {cause}")
        return results


def may_be_loop(history: StepsContext) -> bool:
    """A loop takes three steps, and shows as repeated failure, idle steps, or a call or result that comes back."""
    steps = history.steps
    if len(steps) < 3:
        return False
    idle = all(step.is_error or not step.result for step in steps[-3:])
    if idle or sum(bool(step.is_error) for step in steps) >= 2:
        return True
    echo = echoes(steps)[-1]
    if steps[-1].tool and steps[-1].arguments is None:
        # The log holds no arguments, so all calls of a tool look the same, and only the result tells them apart.
        return bool(echo.same_step)
    return bool(echo.same_call or echo.alike_step or echo.alike_result >= 2)
