import re
from pathlib import Path

import pytest

from victor_edge import EdgeSettings
from victor_edge.files import InputError
from victor_edge.runtime.settings import DEFAULT_LOG, DecisionSettings


def read(tmp_path, text):
    path = tmp_path / "settings.yaml"
    path.write_bytes(text.encode())
    return EdgeSettings.from_yaml(path)


def test_a_block_among_others_reads_the_same_as_saved_by_windows(tmp_path):
    saved = "\ufefftheme: dark\r\nEdge_Model:\r\n  Provider: Ollama\r\n  log:\r\n"
    saved += "  decisions:\r\n    Tool-Selection: {max_tools: 3}\r\n"
    settings = read(tmp_path, saved)
    assert settings == read(tmp_path, "provider: ollama\ndecisions: {tool_selection: {max_tools: 3}}")
    assert settings.of("TOOL_SELECTION").max_tools == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("timout_ms: 5", "did you mean 'timeout_ms'"),
        ("provider: olama", "did you mean 'ollama'"),
        ("effort: fats", "did you mean 'fast'"),
        ("cloud_fallback: claude", "expected anthropic:MODEL or openai:MODEL"),
        ("cloud_fallback: antropic:claude", "did you mean 'anthropic'"),
        ("timeout_ms: .nan", "timeout_ms"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_misspelt_decision_is_reported_once_the_model_says_which_exist(open_edge):
    (warning,) = open_edge(decisions={"loop_detecton": {"enabled": False}}).warnings
    assert "did you mean 'LOOP_DETECTION'" in warning


@pytest.mark.parametrize(("given", "log"), [("on", DEFAULT_LOG), ("false", None), ("a.jsonl", Path("a.jsonl"))])
def test_log_is_a_switch_or_a_path(tmp_path, given, log):
    assert read(tmp_path, f"log: {given}").log == log


def test_every_setting_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    assert set(re.findall(r"^\| `(\w+)` \|", page, re.M)) >= {
        *EdgeSettings.model_fields,
        *DecisionSettings.model_fields,
    }


def test_false_in_place_of_the_block_does_not_turn_the_model_on(tmp_path):
    (tmp_path / "settings.yaml").write_text("edge_model: false")
    with pytest.raises(InputError, match=r"settings\.yaml"):
        EdgeSettings.from_yaml(tmp_path / "settings.yaml")


def test_keys_that_were_not_indented_are_not_ignored(tmp_path):
    (tmp_path / "settings.yaml").write_text("edge_model:\nenabled: false\n")
    with pytest.raises(InputError, match="must be indented"):
        EdgeSettings.from_yaml(tmp_path / "settings.yaml")
