"""The two things that the hook changes in Victor: who answers its decisions, and its limits on tool calls."""

import os
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

from victor.agent.services.protocols.decision_service import LLMDecisionServiceProtocol
from victor.agent.task_complexity import DEFAULT_BUDGETS
from victor.config.decision_backend import DecisionBackend
from victor.config.settings import GLOBAL_VICTOR_DIR
from victor.core.container import ServiceLifetime

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.hosts.victor.limits import turn_limits
from victor_edge.hosts.victor.service import EdgeDecisionService, is_allowed
from victor_edge.hosts.victor.settings import budget_settings, edge_settings

SETTINGS_FILE = GLOBAL_VICTOR_DIR / "settings.yaml"
_OVERCOUNT = 1
"""Victor counts its latest call twice, so its limit of 20 lets 19 run."""
STOCK_LIMITS = {complexity: limit - _OVERCOUNT for complexity, limit in DEFAULT_BUDGETS.items()}
"""In calls that run. A copy, or a second run of the hook would calibrate what the first one calibrated."""

_BACKEND = "VICTOR_DECISION_BACKEND"
_applied: Mapping[Any, int] = STOCK_LIMITS


def why_off(settings: EdgeSettings) -> str | None:
    """What keeps Victor from asking us, if anything."""
    if not settings.enabled:
        return f"{SETTINGS_FILE} does not have `enabled: true` under `edge_model:`"
    if settings.provider == "disabled":
        return f"{SETTINGS_FILE} has `provider: disabled`"
    if not is_allowed():
        return "Victor's flag VICTOR_USE_EDGE_MODEL is off"
    if DecisionBackend.parse(os.environ.get(_BACKEND, "auto")) not in (DecisionBackend.AUTO, DecisionBackend.LLM):
        return f"{_BACKEND} is {os.environ[_BACKEND]}"
    return None


def register_service(container: Any) -> None:
    settings = edge_settings(SETTINGS_FILE)
    if why_off(settings):
        return
    # After the hook Victor replaces the service with its chosen back end's, and only `llm` builds none.
    os.environ[_BACKEND] = DecisionBackend.LLM.value
    chosen = settings.model_dump_json(exclude_unset=True)
    container.register_or_replace(LLMDecisionServiceProtocol, lambda _: _service(chosen), ServiceLifetime.SINGLETON)


def enforce_budget(victor_settings: Any) -> None:
    """Victor reads `DEFAULT_BUDGETS` at every turn. It does not enforce `tool_call_budget`."""
    global _applied
    limits = turn_limits(STOCK_LIMITS, budget_settings(SETTINGS_FILE, victor_settings.tools), sys.argv)
    # With calibration off, limits that someone else has set are left alone.
    if limits != _applied:
        DEFAULT_BUDGETS.update({complexity: calls + _OVERCOUNT for complexity, calls in limits.items()})
        _applied = limits


@cache
def _service(settings_json: str) -> EdgeDecisionService:
    """Victor builds several containers. They share one model."""
    return EdgeDecisionService(EdgeModelProvider(EdgeSettings.model_validate_json(settings_json)), log=True)
