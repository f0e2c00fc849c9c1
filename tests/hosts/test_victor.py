"""The plug-in inside the real Victor."""

import json
import re
import shutil

import pytest

from hosts.victor_contexts import CONTEXTS
from hosts.victor_sandbox import HERE, Sandbox

pytestmark = pytest.mark.host

EXAMPLES = HERE.parents[1] / "examples/victor"
ON = {"enabled": True, "timeout_ms": 60_000, "threads": 1}
STOCK = {"simple": 20, "generation": 20, "medium": 50, "complex": 100, "action": 200, "analysis": 500}
FIX = "Fix the bug in m1.py"
DONE = {"say": "I changed the value, so the bug is gone and all tests pass."}
# Victor considers a new stage at most every two seconds.
WRITES = [
    {"wait": 2.1, "call": ["edit", {"ops": [{"type": "create", "path": "new1.py", "content": "x = 0\n"}]}]},
    {"wait": 2.1, "call": ["write", {"path": "new2.py", "content": "x = 0\n"}]},
]
READS = [{"call": ["read", {"path": f"m{n}.py"}]} for n in range(1, 8)]
FILTERING = {
    "VICTOR_TOOLS__TOOL_SELECTION_ENABLED": "true",
    "VICTOR_PIPELINE": json.dumps({"decision_chain": {"tool_selection": ["llm", "heuristic"]}}),
    "VICTOR_TOOLS__EMBEDDING_PROVIDER": "ollama",
    "VICTOR_TOOL_LAZY_STARTUP": "0",
}


@pytest.fixture
def victor(tmp_path):
    sandbox = Sandbox(tmp_path)
    for n in range(1, 8):
        (sandbox.project / f"m{n}.py").write_text(f"x = {n}\n")
    (sandbox.home / ".victor/outcomes.jsonl").write_text('{"calls": 2, "success": true}\n' * 100)
    return sandbox


def budget(enabled):
    return {"tool_budget_calibration_enabled": enabled, "outcomes": "~/.victor/outcomes.jsonl"}


def files_read(chat):
    return len(re.findall(r"^✓ read\(", chat["output"], re.MULTILINE))


def probe(victor, contexts=None, **variables):
    return json.loads(victor.python(HERE / "victor_probe.py", json.dumps(contexts), **variables))


def test_chat_asks_and_moves_to_the_stage_that_we_name(victor):
    victor.configure(edge_model=ON)
    chat = victor.chat(FIX, [*WRITES, DONE])
    assert chat["status"] == 0, chat["output"]
    assert re.search(r"Edge model override: \w+→EXECUTION.*\n.*Stage transition: \w+ -> EXECUTION", chat["output"])
    sources = {(line["type"], line["source"]) for line in victor.our_decisions()}
    assert {("stage_detection", "llm"), ("prompt_focus", "heuristic")} <= sources
    assert DONE["say"] in [line["input"].get("response_tail") for line in victor.our_decisions()]


def test_chat_finishes_on_victors_heuristics_when_the_model_is_missing(victor):
    victor.configure(edge_model=ON | {"model": "absent.gguf"})
    chat = victor.chat(FIX, [*WRITES, DONE])
    assert chat["status"] == 0, chat["output"]
    assert "Edge model override" not in chat["output"]
    assert {line["source"] for line in victor.our_decisions()} == {"heuristic"}


def test_chat_sends_only_our_tools_and_victors_core(victor):
    victor.configure(edge_model=ON | {"confidence_threshold": 0, "decisions": {"tool_selection": {"max_tools": 2}}})
    task = "Fix the database query in m1.py, refactor it, run the tests in docker, update the docs and commit with git"
    chat = victor.chat(task, [READS[0], DONE], **FILTERING)
    asked = next(line for line in victor.our_decisions() if line["type"] == "tool_selection")
    assert asked["source"] == "llm"
    sent = {tool["function"]["name"] for tool in chat["requests"][0]["tools"]}
    before, after = map(int, re.search(r"Edge model filtered tools: (\d+) -> (\d+)", chat["output"]).groups())
    assert before > after
    core = {"read", "edit", "write", "shell", "ls", "http"}  # It also puts its web tools back.
    assert sent <= {*re.findall(r"'(\w+)'", asked["output"]), *core}


def test_chat_stops_at_the_calibrated_budget(victor):
    victor.configure(edge_budget=budget(True))
    chat = victor.chat(FIX, [*READS, DONE])
    assert "Tool budget reached" in chat["output"]
    assert (files_read(chat), chat["status"]) == (2, 1)


def test_chat_is_unchanged_with_calibration_and_the_model_off(victor):
    victor.configure(edge_budget=budget(False), edge_model={"effort": "fast"})
    chat = victor.chat(FIX, [*READS, DONE])
    assert (files_read(chat), chat["status"]) == (len(READS), 0)
    assert victor.our_decisions() == []


def test_chat_obeys_an_explicit_budget_over_the_calibrated_one(victor):
    victor.configure(edge_budget=budget(True))
    chat = victor.chat(FIX, [*READS, DONE], "--tool-budget", "4")
    assert (files_read(chat), chat["status"]) == (4, 1)


def test_each_type_is_answered_in_victors_own_classes(victor):
    victor.configure(edge_model=ON | {"confidence_threshold": 0})
    found = probe(victor, CONTEXTS | {"compaction": {"message_count": 9}})
    assert (found["shared"], found["conforms"], found["limits"]) == (True, True, STOCK)
    answers = found["answers"]
    assert answers.pop("compaction")["source"] == "heuristic"
    assert {kind: answer["source"] for kind, answer in answers.items()} == dict.fromkeys(CONTEXTS, "llm")
    assert answers["tool_necessity"]["class"] == "dict"
    assert answers["tool_necessity"]["result"]["requires_tools"]
    assert answers["task_completion"]["class"] == "TaskCompletionDecision"
    assert not answers["task_completion"]["result"]["is_complete"]
    assert answers["error_classification"]["result"]["error_type"] == "permanent"
    assert (found["again"], found["async"]) == (answers["error_classification"], "llm")
    assert found["switched_off"] == {"source": "heuristic", "class": "str", "result": "theirs"}
    assert (found["metrics"]["cache_hits"], found["metrics"]["parse_failures"]) == (2, 0)


@pytest.mark.parametrize("variable", [{"VICTOR_USE_EDGE_MODEL": "false"}, {"VICTOR_DECISION_BACKEND": "heuristic"}])
def test_victors_switches_keep_the_model_out_but_not_the_budget(victor, variable):
    victor.configure(edge_model=ON, edge_budget={"outcomes": "~/.victor/outcomes.jsonl"})
    found = probe(victor, VICTOR_TOOLS__TOOL_BUDGET_CALIBRATION_ENABLED="true", **variable)
    assert found["service"] != "EdgeDecisionService"
    assert found["limits"] == dict.fromkeys(STOCK, 2 + 1)  # Victor counts its latest call twice.


def test_doctor_reports_the_example_settings_and_then_a_mistake(victor):
    def states(done):
        return {line[8:20].strip(): line.split()[0] for line in done.stdout.splitlines()}

    shutil.copy(EXAMPLES / "settings.yaml", victor.home / ".victor")
    done = victor.run("victor-edge", "doctor")
    wired = dict.fromkeys(["model", "retriever", "victor", "plug-in", "decisions", "budget"], "ok")
    assert (states(done), done.returncode) == (wired | {"tool filter": "off"}, 0)
    assert "simple 2 (stock 19)" in done.stdout
    victor.configure(edge_model={"enabeld": True})
    done = victor.run("victor-edge", "doctor")
    assert (states(done)["decisions"], states(done)["budget"], done.returncode) == ("broken", "off", 1)
    assert "did you mean 'enabled'" in done.stdout


def test_the_example_helps_victors_error_classifier(victor):
    assert "retryable -> permanent: AssertionError" in victor.python(EXAMPLES / "classify_errors.py")
