"""Files exactly as version 0.2.0 wrote them."""

import shutil
from pathlib import Path

import pytest

from victor_edge.budget import Outcome, merge_outcomes, read_outcomes
from victor_edge.decision_log.records import log_examples
from victor_edge.files.examples import merge_examples, parse_example, read_examples

RUNS = [Outcome(3, True, agent="coder", task="größe"), Outcome(50, None, True, task_type="complex")]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parent / "fixtures" / "0.2.0", tmp_path / "stored")


def test_a_decision_log_opens_whole_and_takes_more(stored, open_edge):
    with open_edge(log=stored / "log.jsonl", provider="disabled") as edge:
        edge.classify_sync("ERROR_CLASSIFICATION", "exit 1")
    examples = log_examples(stored / "log.jsonl", skipped=lambda number, why: pytest.fail(why))
    assert [(example.origin, example.output) for example in examples] == [
        ("correction", {"error_type": "permanent"}),
        ("premature_stop", {"is_complete": False}),
        ("tools_used", {"tools": ["read"]}),
        (None, {}),
        (None, {}),
    ]


def test_examples_open_whole_and_take_more(stored):
    path = stored / "examples.jsonl"
    before = path.read_bytes()
    correction, taught, unlabelled = read_examples([path])
    assert (correction.context.error_message, correction.rejected) == (
        "Zeitüberschreitung",
        {"error_type": "permanent"},
    )
    assert (taught.output, taught.probabilities["requires_tools"]["true"]) == ({"requires_tools": False}, 0.25)
    assert (unlabelled.context.steps[0].tool, unlabelled.output) == ("ls", {})
    assert merge_examples(path, [taught, parse_example({"decision_type": "TOOL_NECESSITY", "input": "ls"})]) == 4
    assert path.read_bytes().startswith(before)


@pytest.mark.parametrize("name", ["runs.csv", "runs.jsonl"])
def test_outcomes_open_whole_and_take_more_though_a_full_disk_tore_a_line(stored, name):
    assert list(read_outcomes(stored / name)) == RUNS
    assert merge_outcomes(stored / name, [("a", RUNS[0]), ("b", Outcome(1, False))]) == 1
    assert list(read_outcomes(stored / name)) == [*RUNS, Outcome(1, False)]
