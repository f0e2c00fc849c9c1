"""What is wired into the installed Victor, judged by the code that the hook itself runs."""

from collections.abc import Callable, Iterator
from importlib.metadata import entry_points, version
from importlib.util import find_spec

from victor.agent.decisions.chain import is_llm_primary, should_use_llm
from victor.config.settings import load_settings
from victor.config.tool_selection_access import is_semantic_tool_selection_enabled, is_tool_selection_enabled

from victor_edge.budget import BudgetSignalReader
from victor_edge.decisions.names import explain
from victor_edge.decisions.victor import COUNTERPARTS
from victor_edge.hosts.victor.finding import Check, State
from victor_edge.hosts.victor.limits import explicit_budget, turn_limits
from victor_edge.hosts.victor.settings import budget_settings, edge_settings
from victor_edge.hosts.victor.wiring import SETTINGS_FILE, STOCK_LIMITS, why_off

TESTED_SERIES = "0.17"

_ASKED_BY_CHAT = ("stage_detection", "task_completion")


def findings() -> Iterator[Check]:
    checks: dict[str, Callable[[], tuple[State, str]]] = {
        "victor": _victor,
        "plug-in": _plug_in,
        "decisions": _decisions,
        "tool filter": _tool_filter,
        "budget": _budget,
    }
    for part, check in checks.items():
        try:
            yield Check(part, *check())
        except Exception as error:
            yield Check(part, "broken", explain(error))


def _victor() -> tuple[State, str]:
    load_settings()
    installed = version("victor-ai")
    if not installed.startswith(f"{TESTED_SERIES}."):
        return "broken", f"victor-ai {installed}; the plug-in is made for {TESTED_SERIES}"
    return "ok", f"victor-ai {installed}"


def _plug_in() -> tuple[State, str]:
    if not entry_points(group="victor.bootstrap_services", name="victor-edge"):
        return "broken", "Victor cannot find the entry point; install victor-edge-model again"
    return "ok", "Victor runs it at every start"


def _decisions() -> tuple[State, str]:
    settings = edge_settings(SETTINGS_FILE)
    if why := why_off(settings):
        return "off", why
    asked = [
        kind for kind in _ASKED_BY_CHAT if should_use_llm(kind) and settings.of(COUNTERPARTS[kind].decision).enabled
    ]
    if not asked:
        return "off", f"{' and '.join(_ASKED_BY_CHAT)} are disabled, or have no `llm` in Victor's decision chain"
    return "ok", f"`victor chat` asks for {' and '.join(asked)}"


def _tool_filter() -> tuple[State, str]:
    ours, victors = edge_settings(SETTINGS_FILE), load_settings()
    needs = {
        "the edge model": not why_off(ours) and ours.of("TOOL_SELECTION").enabled,
        "VICTOR_TOOLS__TOOL_SELECTION_ENABLED=true": is_tool_selection_enabled(victors),
        "`llm` first in the decision chain of tool_selection": is_llm_primary("tool_selection"),
        "Victor's semantic selector": is_semantic_tool_selection_enabled(victors),
    }
    if missing := [need for need, met in needs.items() if not met]:
        return "off", f"needs {', '.join(missing)}"
    if victors.tools.embedding_provider == "sentence-transformers" and not find_spec("sentence_transformers"):
        return "broken", "Victor picks the candidates at random; install victor-ai[embeddings]"
    return "ok", "asked when Victor has more than 8 candidates and the provider has no prompt cache"


def _budget() -> tuple[State, str]:
    settings = budget_settings(SETTINGS_FILE, load_settings().tools)
    if not settings.tool_budget_calibration_enabled:
        return "off", f"{SETTINGS_FILE} does not have `tool_budget_calibration_enabled: true` under `edge_budget:`"
    if explicit := explicit_budget(settings):
        return "off", f"your own budget of {explicit} calls wins"
    if problems := BudgetSignalReader(settings.db, settings.outcomes).read(log=False).problems:
        return "broken", problems[0]
    limits = turn_limits(STOCK_LIMITS, settings)
    if limits is STOCK_LIMITS:
        return "off", "too little evidence so far; see `victor-edge budget status`"
    return "ok", "calls a turn: " + ", ".join(
        f"{complexity.value} {limit} (stock {STOCK_LIMITS[complexity]})" for complexity, limit in limits.items()
    )
