"""Our two blocks in Victor's `settings.yaml`, which `victor chat` itself does not read."""

from pathlib import Path
from typing import Any

from victor_edge.budget import BudgetSettings
from victor_edge.budget.reader import VICTOR_DB
from victor_edge.decisions.names import fold
from victor_edge.files.config import read_yaml
from victor_edge.runtime.settings import EdgeSettings


def edge_settings(path: Path) -> EdgeSettings:
    """The `edge_model:` block. Installing a package must not change an agent, so here the default is off."""
    settings = EdgeSettings.parse(_block(path, "edge_model"), f"{path}: edge_model")
    return settings if "enabled" in settings.model_fields_set else settings.model_copy(update={"enabled": False})


def budget_settings(path: Path, victor_tools: Any) -> BudgetSettings:
    """The `edge_budget:` block, overridden by what the user gave Victor's own `ToolSettings`."""
    origin = f"{path}: edge_budget"
    written = BudgetSettings.parse(_block(path, "edge_budget"), origin).model_dump(exclude_unset=True)
    overrides = victor_tools.model_dump(include=set(BudgetSettings.model_fields), exclude_unset=True)
    # A `SessionConfig` sets the number behind pydantic's back.
    if victor_tools.tool_call_budget != type(victor_tools)().tool_call_budget:
        overrides["tool_call_budget"] = victor_tools.tool_call_budget
    defaults = {"db": VICTOR_DB} if VICTOR_DB.expanduser().exists() else {}
    return BudgetSettings.parse(defaults | written | overrides, origin)


def _block(path: Path, name: str) -> object:
    document = read_yaml(path) if path.exists() else {}
    return next((block for key, block in document.items() if fold(key) == name and block is not None), {})
