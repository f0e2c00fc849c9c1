"""Asking the edge model on behalf of one conversation."""

from typing import Any

from langgraph.config import get_config

from victor_edge import DecisionResult, EdgeModelProvider


def conversation_id(edge: EdgeModelProvider) -> str | None:
    """The thread's id, under which the decision log groups its records."""
    thread = edge.settings.log and get_config().get("configurable", {}).get("thread_id")
    return str(thread) if thread else None


class Advisor:
    """Stands in for the provider during one hook, so that the log knows each decision's conversation."""

    def __init__(self, edge: EdgeModelProvider, shadow: bool) -> None:
        self._edge, self.shadowing = edge, shadow

    def __getattr__(self, name: str) -> Any:
        return getattr(self._edge, name)

    def classify_sync(self, decision: str, context: dict[str, Any], timeout_ms: float | None = None) -> DecisionResult:
        return self._edge.classify_sync(decision, self._in_conversation(context), timeout_ms)

    def verdict(self, decision: str, context: dict[str, Any], stock: Any) -> Any:
        """The headline to act on. `stock` is what LangChain does without us, and stands when we are unsure."""
        if self.shadowing:
            return self._edge.shadow(decision, self._in_conversation(context), stock)
        result = self.classify_sync(decision, context)
        # A rule that fires is acted on; the default of a rule that does not is always to leave the agent alone.
        if result.unsure and result.source != "heuristic":
            return stock
        return getattr(result.output, self._edge.decisions[decision].headline)

    def _in_conversation(self, context: dict[str, Any]) -> dict[str, Any]:
        thread = conversation_id(self._edge)
        return context | {"conversation_id": thread} if thread else context
