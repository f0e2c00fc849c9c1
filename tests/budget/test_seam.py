import logging
from enum import Enum
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, ValidationError

from victor_edge.budget import BudgetSettings, Outcome, apply_budget_calibration, calibrate_limits, write_outcomes


class ToolSettings(BaseModel):
    """Shaped like Victor's."""

    tool_call_budget: int = 100
    tool_budget_calibration_enabled: bool = True
    tool_budget_calibration_min_confidence: float = 0.7
    tool_retry_enabled: bool = True


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outcomes")
    write_outcomes(folder / "good.jsonl", [Outcome(12, True, task_type="simple")] * 100)
    write_outcomes(folder / "few.jsonl", [Outcome(12, True)] * 20)
    write_outcomes(folder / "empty.jsonl", [])
    (folder / "bad.jsonl").write_text("rubbish")
    return folder


@given(
    kind=st.sampled_from([BudgetSettings, ToolSettings]),
    enabled=st.booleans(),
    override=st.booleans(),
    gate=st.floats(0, 1),
    source=st.sampled_from([("good", 0.916), ("few", 0.451), ("empty", 0), ("bad", 0), ("missing", 0)]),
)
def test_the_very_same_object_comes_back_unless_every_gate_is_passed(folder, kind, enabled, override, gate, source):
    name, confidence = source
    tools = kind(tool_budget_calibration_enabled=enabled, tool_budget_calibration_min_confidence=gate)
    before = tools.model_dump()
    result = apply_budget_calibration(tools, folder / "none.db", override, outcomes=folder / f"{name}.jsonl")
    if enabled and not override and 0 < confidence >= gate:
        assert type(result) is kind
        assert result.model_dump() == before | {"tool_call_budget": 12}
    else:
        assert result is tools
    assert tools.model_dump() == before


def test_it_is_off_by_default_and_the_overlay_is_frozen(folder):
    off = BudgetSettings(outcomes=folder / "good.jsonl")
    assert apply_budget_calibration(off) is off
    overlay = apply_budget_calibration(off.model_copy(update={"tool_budget_calibration_enabled": True}))
    assert overlay.tool_call_budget == 12
    with pytest.raises(ValidationError):
        overlay.tool_call_budget = 1


def test_only_victors_settings_read_victors_database_unasked(victor_db, monkeypatch):
    monkeypatch.setenv("HOME", str(victor_db.parent.parent))
    assert apply_budget_calibration(SimpleNamespace(tools=ToolSettings())).tool_call_budget == 75
    ours = BudgetSettings(tool_budget_calibration_enabled=True)
    assert apply_budget_calibration(ours) is ours
    assert apply_budget_calibration(SimpleNamespace(tools=None)) is None


@pytest.mark.parametrize(
    ("name", "outcome"), [("good", "applied"), ("few", "unsure"), ("missing", "cold"), ("bad", "failed")]
)
def test_a_decision_is_one_structured_record(folder, caplog, name, outcome):
    caplog.set_level(logging.INFO, "victor_edge")
    apply_budget_calibration(ToolSettings(), folder / "none.db", outcomes=folder / f"{name}.jsonl")
    (record,) = caplog.records
    assert record.budget_calibration["outcome"] == outcome
    assert record.budget_calibration["budget"] == (12 if outcome == "applied" else 100)
    assert record.budget_calibration["rationale"] in record.getMessage()


def test_each_limit_is_calibrated_from_its_own_task_type(folder):
    complexity = Enum("Complexity", {"SIMPLE": "simple", "ANALYSIS": "analysis"})
    limits = {complexity.SIMPLE: 20, complexity.ANALYSIS: 500}
    settings = BudgetSettings(tool_budget_calibration_enabled=True, outcomes=folder / "good.jsonl")
    assert calibrate_limits(limits, settings) == {complexity.SIMPLE: 12, complexity.ANALYSIS: 500}
    assert calibrate_limits(limits, settings, explicit_override=True) is limits
    assert limits[complexity.SIMPLE] == 20
