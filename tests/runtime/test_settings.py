from pathlib import Path

import pytest

from victor_edge import EdgeSettings
from victor_edge.files import InputError
from victor_edge.runtime.settings import DEFAULT_LOG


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


def test_false_in_place_of_the_block_does_not_turn_the_model_on(tmp_path):
    (tmp_path / "settings.yaml").write_text("edge_model: false")
    with pytest.raises(InputError, match=r"settings\.yaml"):
        EdgeSettings.from_yaml(tmp_path / "settings.yaml")


def test_keys_that_were_not_indented_are_not_ignored(tmp_path):
    (tmp_path / "settings.yaml").write_text("edge_model:\nenabled: false\n")
    with pytest.raises(InputError, match="must be indented"):
        EdgeSettings.from_yaml(tmp_path / "settings.yaml")


@pytest.mark.parametrize("beside", ["timeout_ms: 5000", "Enabled: false", "model: mine.gguf", "provider: disabled"])
def test_a_key_that_slipped_out_of_the_block_is_named(tmp_path, beside):
    with pytest.raises(InputError, match=f"{beside.partition(':')[0]} must be indented"):
        read(tmp_path, f"edge_model:\n  effort: fast\n{beside}\n")


def test_the_hosts_own_keys_may_stand_beside_the_block(tmp_path):
    hosts = "model: gpt-5\nprovider: ollama\ntemperature: 0.7\nlog: {level: debug}\ntimeout_ms: 9000\n"
    assert read(tmp_path, hosts + "edge_model: {timeout_ms: 200}") == EdgeSettings(timeout_ms=200)


@pytest.mark.parametrize("word", ['"off"', "'No'", "none", "0"])
def test_a_word_for_off_names_no_file_and_no_service(tmp_path, word):
    settings = read(tmp_path, f"log: {word}\ncloud_fallback: {word}")
    assert (settings.log, settings.cloud_fallback) == (None, None)


def test_paths_expand_variables_and_an_unset_one_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENT", "/srv/agent")
    settings = read(tmp_path, "log: $AGENT/log.jsonl\nmodel: ${AGENT}/a.gguf\nretriever: costs$/b.gguf")
    assert settings.log == Path("/srv/agent/log.jsonl")
    assert (settings.model, settings.retriever) == ("/srv/agent/a.gguf", "costs$/b.gguf")
    monkeypatch.delenv("AGENT")
    with pytest.raises(InputError, match=r"log: the variable \$AGENT is not set"):
        read(tmp_path, "log: $AGENT/log.jsonl")


@pytest.mark.parametrize(("given", "tools"), [("shell", ["shell"]), ("read, shell", ["read", "shell"])])
def test_pinned_tools_need_no_brackets(tmp_path, given, tools):
    assert read(tmp_path, f"pinned_tools: {given}").pinned_tools == tools
