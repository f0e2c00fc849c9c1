import json
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from victor_edge.budget import Outcome, write_outcomes
from victor_edge.cli import main


@pytest.fixture
def outcomes(tmp_path):
    runs = [Outcome(10, True, agent="<a>", task_type="simple"), Outcome(30, False, agent="<a>")] * 100
    write_outcomes(tmp_path / "runs.csv", [*runs, Outcome(5, None, agent="other")])
    return tmp_path / "runs.csv"


def run(*arguments):
    return CliRunner().invoke(main, ["budget", *map(str, arguments)])


def test_recommend(outcomes):
    found = json.loads(run("recommend", "--outcomes", outcomes, "--baseline", 50, "--keep", 0.9, "--json").stdout)
    assert (
        found["recommended_tool_call_budget"] == found["by_task_type"]["simple"]["recommended_tool_call_budget"] == 10
    )
    assert "90%" in found["rationale"]
    assert run("recommend", "--outcomes", outcomes).stdout.startswith("10 calls (confidence 0.989)")


def test_status(outcomes, victor_db):
    facts = json.loads(run("status", "--outcomes", outcomes, "--db", victor_db, "--json").stdout)
    assert (facts["runs"], facts["runs_without_a_verdict"], facts["rated_sessions"]) == (200, 1, 100)
    assert "failed sessions         75" in run("status", "--db", victor_db).stdout


def test_a_missing_database_gives_the_baseline_and_the_reason(tmp_path):
    result = run("recommend", "--db", tmp_path / "none.db", "--baseline", 50, "--json")
    assert json.loads(result.stdout)["recommended_tool_call_budget"] == 50
    assert "No such file" in result.stderr


def test_replay_scores_and_plots_each_agent(outcomes, tmp_path):
    result = run("replay", "--outcomes", outcomes, "--splits", 20, "--plot", tmp_path / "plot.svg", "--json")
    expected = {"budget": 10, "successes_kept": 1, "calls_saved": pytest.approx(0.5, abs=0.03)}
    assert json.loads(result.stdout) == {"<a>": expected}
    assert "other: a replay needs runs of at least two tasks" in result.stderr
    assert "<a>" in ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--agent", "othr"], "did you mean 'other'"),
        (["--task-type", "simpel"], "did you mean 'simple'"),
        (["--keep", 95], "not in the range"),
        (["--min-budget", 9, "--max-budget", 8], "min_budget is above max_budget"),
        (["--outcomes", "none.jsonl"], "No such file"),
    ],
)
def test_bad_options_are_explained(outcomes, arguments, cause):
    result = run("recommend", "--outcomes", outcomes, *arguments)
    assert result.exit_code != 0
    assert cause in result.stderr


def test_replay_claims_nothing_without_successes(tmp_path):
    write_outcomes(tmp_path / "runs.jsonl", [Outcome(n, False) for n in range(60)])
    result = run("replay", "--outcomes", tmp_path / "runs.jsonl")
    assert result.exit_code and "no successful runs" in result.stderr and "100" not in result.stdout


def test_recommend_says_what_a_rare_task_type_would_lose(tmp_path):
    rare = [Outcome(calls, True, task_type="migration") for calls in [5] * 5 + [90] * 11]
    write_outcomes(tmp_path / "runs.jsonl", [Outcome(10, True, task_type="edit")] * 400 + rare)
    printed = run("recommend", "--outcomes", tmp_path / "runs.jsonl").stdout
    assert printed.startswith("10 calls") and "cut 11 of 16 successes of task type 'migration'" in printed


def test_a_plot_replaces_only_a_plot(outcomes, tmp_path):
    (tmp_path / "logo.svg").write_text("<svg/>")
    names = ["logo.svg", "new.svg", "new.svg"]
    results = [run("replay", "--outcomes", outcomes, "--splits", 2, "--plot", tmp_path / name) for name in names]
    assert [bool(result.exit_code) for result in results] == [True, False, False]
    assert (tmp_path / "logo.svg").read_text() == "<svg/>"
