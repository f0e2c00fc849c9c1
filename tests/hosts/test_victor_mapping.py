"""The parts of the plug-in that need no Victor."""

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from hosts.victor_contexts import CONTEXTS, NEXT_STEP, REQUEST
from victor_edge import DecisionResult, DecisionType
from victor_edge.budget import BudgetSettings, Outcome, write_outcomes
from victor_edge.cli import main
from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.victor import COUNTERPARTS, to_fields, to_query
from victor_edge.files import InputError
from victor_edge.hosts.victor.limits import turn_limits
from victor_edge.hosts.victor.settings import budget_settings, edge_settings

STOCK = {"simple": 20, "action": 200}


class ToolSettings(BaseModel):
    """The fields of Victor's class that we read, and one that we do not."""

    tool_call_budget: int = 2000
    tool_budget_calibration_enabled: bool = False
    tool_validation_mode: str = "lenient"


def parsed(kind, context=None):
    decision, ours = to_query(kind, context or CONTEXTS[kind])
    return BUILT_IN[decision].moment.parse(ours)


def result(decision, source="model", unsure=False, **output):
    return DecisionResult(decision, BUILT_IN[decision].answer(**output, confidence=0.9), 0.9, unsure, source, 1.0)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "settings.yaml").write_bytes(text.encode())
        return tmp_path / "settings.yaml"

    return save


@pytest.fixture
def calibrating(tmp_path):
    write_outcomes(tmp_path / "runs.jsonl", [Outcome(30, success=True)] * 100)
    return {"tool_budget_calibration_enabled": True, "outcomes": tmp_path / "runs.jsonl"}


def test_every_decision_but_validation_has_a_counterpart():
    assert {to_query(*item).decision for item in CONTEXTS.items()} == {*DecisionType} - {"TOOL_CALL_VALIDATION"}


def test_the_text_reaches_the_field_that_the_model_reads():
    for kind in ("task_type_classification", "tool_selection", "prompt_focus", "tool_necessity"):
        assert parsed(kind).user_message == REQUEST
    for kind in ("task_completion", "continuation_action", "intent_classification"):
        assert parsed(kind).response == NEXT_STEP
    assert parsed("question_classification").response.endswith("the next one?")
    assert parsed("error_classification").error_message.endswith("Permission denied")
    assert [step.text for step in parsed("loop_detection").steps] == ["I should check the parser first."]
    assert [step.tool for step in parsed("stage_detection").steps] == ["write"]
    assert [tool.name for tool in parsed("tool_selection").available_tools] == ["read", "edit", "shell", "web"]
    assert parsed("tool_selection").stage == "reading"


@pytest.mark.parametrize("text", ["", " \n", None, 7])
@pytest.mark.parametrize("kind", CONTEXTS)
def test_a_context_without_text_is_not_asked(kind, text):
    assert to_query(kind, CONTEXTS[kind] | {COUNTERPARTS[kind].text_key: text}) is None


def test_what_is_victors_alone_is_not_asked():
    assert to_query("skill_selection", {"message_excerpt": REQUEST}) is None
    assert to_query("task_completion", "a prompt") is None


@pytest.mark.parametrize("tools", ["read,shell", "edit,git", " , "])
def test_a_stage_is_not_guessed_from_a_name_that_tells_none(tools):
    assert to_query("stage_detection", {"last_tools": tools}) is None


@given(st.sampled_from([kind for kind in CONTEXTS if kind != "stage_detection"]), st.text())
def test_any_text_gives_a_valid_context_or_none(kind, text):
    context = CONTEXTS[kind] | {COUNTERPARTS[kind].text_key: text}
    if to_query(kind, context):
        assert parsed(kind, context)
    else:
        assert not text.strip()


def test_only_a_sure_answer_of_a_model_is_passed_on():
    def fields(**how):
        return to_fields(result("ERROR_CLASSIFICATION", error_type="transient", **how), {})

    assert fields() == fields(source="cache") == {"error_type": "transient", "confidence": 0.9}
    assert fields(unsure=True) is None
    assert fields(source="heuristic") is None


def test_every_reason_fits_victors_limit():
    for action in BUILT_IN["CONTINUATION_ACTION"].questions[0].labels:
        assert 0 < len(to_fields(result("CONTINUATION_ACTION", action=action), {})["reason"]) <= 100


def test_no_chosen_tool_is_lost_to_victors_cut_to_six():
    fits = result("TOOL_SELECTION", tools=["read", *"abcde"], extra=["f"])
    assert to_fields(fits, {})["tools"] == [*"abcdef", "read"]
    assert to_fields(result("TOOL_SELECTION", tools=list("abcdef"), extra=["g"]), {}) is None
    assert to_fields(result("TOOL_SELECTION", tools=[]), {}) is None


def test_sections_are_among_those_offered_and_unknown_ones_stay():
    focus = result("PROMPT_FOCUS", sections=["grounding", "completion"])
    offered = {"available_sections": "house_rules, concise_mode, grounding"}
    assert to_fields(focus, offered)["sections"] == ["house_rules", "grounding"]
    assert to_fields(focus, {"available_sections": "concise_mode"}) is None


@pytest.mark.parametrize(
    "text", ["", "theme: dark", "edge_model:", "edge_model: {effort: fast}", "edge_model: {enabled: }"]
)
def test_the_model_is_off_until_enabled(saved, text):
    assert not edge_settings(saved(text)).enabled


def test_everything_is_off_without_a_file(tmp_path):
    assert not edge_settings(tmp_path / "absent.yaml").enabled
    assert not budget_settings(tmp_path / "absent.yaml", ToolSettings()).tool_budget_calibration_enabled


def test_the_block_is_read_as_people_save_it(saved):
    settings = edge_settings(saved("\ufefftheme: dark\r\n\r\nEdge-Model:\r\n  Enabled: Yes\r\n  timeout_ms: '90'\r\n"))
    assert (settings.enabled, settings.timeout_ms) == (True, 90)


def test_a_mistake_is_named_and_spares_the_other_block(saved):
    path = saved("edge_model: {enabeld: true}\nedge_budget: {keep: 0.9}")
    with pytest.raises(InputError, match=r"settings.yaml: edge_model: .*did you mean 'enabled'"):
        edge_settings(path)
    assert budget_settings(path, ToolSettings()).keep == 0.9


def test_victors_own_settings_outrank_the_block_where_they_are_set(saved):
    path = saved("edge_budget: {tool_budget_calibration_enabled: true}")
    plain = budget_settings(path, ToolSettings(tool_validation_mode="strict"))
    assert plain.tool_budget_calibration_enabled
    assert "tool_call_budget" not in plain.model_fields_set
    assert not budget_settings(
        path, ToolSettings(tool_budget_calibration_enabled=False)
    ).tool_budget_calibration_enabled
    object.__setattr__(from_session := ToolSettings(), "tool_call_budget", 7)
    assert budget_settings(path, from_session).tool_call_budget == 7


def test_limits_are_calibrated_only_when_asked(calibrating):
    assert turn_limits(STOCK, BudgetSettings(**calibrating)) == {"simple": 30, "action": 30}
    off = BudgetSettings(outcomes=calibrating["outcomes"])
    assert turn_limits(STOCK, off) is STOCK
    assert turn_limits(STOCK, off, ["--tool-budget", "3"]) is STOCK


@pytest.mark.parametrize(
    ("setting", "argv"),
    [
        ({"tool_call_budget": 90}, []),
        ({}, ["victor", "chat", "--tool-budget", "90"]),
        ({"tool_call_budget": 5}, ["victor", "chat", "--tool-budget=90", "-m", "try --tool-budget 3"]),
    ],
)
def test_an_explicit_budget_wins(calibrating, setting, argv):
    assert turn_limits(STOCK, BudgetSettings(**calibrating, **setting), argv) == {"simple": 20, "action": 90}


@pytest.mark.parametrize(
    ("block", "status", "line"),
    [
        ("{threads: 1}", 0, "ok model victor-edge.gguf answers"),
        ("{provider: disabled}", 0, "off model the settings leave"),
        ("{model: absent.gguf}", 1, "broken model"),
        ("{modle: absent.gguf}", 1, "did you mean 'model'"),
    ],
)
def test_doctor_tries_the_model(saved, monkeypatch, block, status, line):
    # Where Victor is installed, the real home stays unread.
    monkeypatch.setattr("victor_edge.cli.doctor.distributions", lambda name: [])
    done = CliRunner().invoke(main, ["doctor", "--settings", str(saved(f"edge_model: {block}"))])
    said = " ".join(done.output.split())
    assert line in said
    assert "off victor victor-ai is not installed" in said
    assert done.exit_code == status
