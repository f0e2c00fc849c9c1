import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from logs.chat import runs, says, user
from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.budget.outcomes import Outcome, append_outcome, read_outcomes
from victor_edge.cli import main
from victor_edge.files import InputError
from victor_edge.stages.collect import collect

FIXTURES = Path(__file__).parent / "fixtures"
WORK = user("Fix it") + runs("make") + says("Fixed.")


def test_another_run_over_a_folder_that_holds_the_output_adds_nothing(tmp_path):
    logs = shutil.copytree(FIXTURES, tmp_path / "logs")
    first = collect([logs], out := logs / "out.jsonl")
    before = out.read_bytes()
    shutil.copy(logs / "codex.jsonl", logs / "codex copy.jsonl")
    second = collect([logs], out)
    assert first.total.new == first.total.examples == second.total.examples == before.count(b"\n")
    assert (second.total.new, out.read_bytes()) == (0, before)
    assert out.stat().st_mode & 0o077 == 0


def test_a_grown_log_labels_its_old_moment_and_keeps_its_group(collected):
    before, after = collected(messages=WORK), collected(messages=WORK + user("Still failing"))
    (old,), (new,) = ([line for line in lines if line["decision_type"][:4] == "COMP"] for lines in (before, after))
    assert new == old | {"output": {"is_complete": False}, "origin": "user_contradicted"}
    assert len({line["group"] for line in after}) == 1


def test_what_was_collected_outlives_its_log(collected):
    first = collected(messages=WORK)
    both = collected(messages=user("Explain monads") + says("They chain."))
    assert both[: len(first)] == first and len(both) > len(first)


def test_a_correction_in_our_own_log_is_a_label_and_our_answer_is_not(collected, tmp_path):
    with EdgeModelProvider(EdgeSettings(log=tmp_path / "log.jsonl", timeout_ms=60_000)) as edge:
        edge.classify_sync("TASK_CLASSIFICATION", "Rename the module")
        wrong = edge.classify_sync("ERROR_CLASSIFICATION", "E_SHARD_MOVED")
        right = "retryable" if wrong.output.error_type != "retryable" else "transient"
        edge.correct(wrong.id, error_type=right)
    task, error = collected(tmp_path / "log.jsonl")
    assert "output" not in task
    assert (error["output"], error["origin"]) == ({"error_type": right}, "correction")
    assert error["rejected"] == {"error_type": wrong.output.error_type}


def test_example_lines_keep_their_labels_and_lose_their_secrets(collected, tmp_path):
    line = {"decision_type": "task_classification", "input": "Mail kim@example.com", "output": {"task_type": "action"}}
    (tmp_path / "mine.jsonl").write_text(json.dumps(line | {"id": "7", "group": "kim"}))
    (found,) = collected(tmp_path / "mine.jsonl")
    assert found.items() >= {"input": {"user_message": "Mail [email]"}, "output": line["output"], "id": "7"}.items()


def test_a_recipe_brings_its_own_decisions(tmp_path):
    (recipe := tmp_path / "r.yaml").write_text("decisions: [{name: mood, inputs: [text], labels: [calm, angry]}]")
    (log := tmp_path / "mine.jsonl").write_text('{"decision_type": "mood", "input": "Why is it so slow?"}')
    arguments = ["collect", str(log), "--out", str(tmp_path / "out.jsonl")]
    assert "unknown decision" in CliRunner().invoke(main, arguments).stderr
    assert "MOOD" in CliRunner().invoke(main, [*arguments, "--config", str(recipe)]).stdout


def test_no_cut_leaves_part_of_a_secret(collected):
    key = "ghp_" + "q7" * 18
    steps = [
        step for n in range(340, 520, 9) for step in runs(f"cat {n}", f"{'.' * n} {key} {'.' * 999} {key} {'.' * n}")
    ]
    assert "q7" not in json.dumps(collected(messages=user(f"Use {key}") + steps))


def test_a_log_is_never_written_to(tmp_path):
    log = Path(shutil.copy(FIXTURES / "codex.jsonl", tmp_path))
    for paths, options in [
        ([log], {"out": log}),
        ([FIXTURES], {"out": log}),
        ([log], {"out": tmp_path / "o", "outcomes": log}),
        ([tmp_path], {"out": tmp_path / "o", "outcomes": log}),
    ]:
        with pytest.raises(InputError, match=r"codex\.jsonl"):
            collect(paths, **options)
    assert log.read_bytes() == (FIXTURES / "codex.jsonl").read_bytes()


@pytest.mark.parametrize(
    ("out", "outcomes"),
    [("moments.csv", "runs.csv"), ("moments.parquet", "runs.csv"), ("moments.jsonl", "runs.jsonl.gz")],
)
def test_no_file_is_written_under_a_name_that_belies_its_format(tmp_path, out, outcomes):
    with pytest.raises(InputError, match="plain file"):
        collect([FIXTURES], tmp_path / out, outcomes=tmp_path / outcomes)
    assert not list(tmp_path.glob("[!.]*"))


@pytest.mark.parametrize("name", ["runs.jsonl", "runs.csv"])
def test_another_run_adds_no_outcome_twice(tmp_path, name):
    (questions := tmp_path / "questions.jsonl").write_text('{"decision_type": "ERROR_CLASSIFICATION", "input": "a"}')
    for log, count in [(questions, 0), (FIXTURES / "tau-bench.json", 1), (FIXTURES / "tau-bench.json", 1)]:
        collect([log], tmp_path / "out.jsonl", outcomes=tmp_path / name)
        assert len(list(read_outcomes(tmp_path / name))) == count


def test_the_command_counts_and_writes_outcomes(tmp_path):
    turns = WORK + user("Still broken") + runs("a") + runs("b") + says("Now fixed.") + user("Thanks, that works")
    (log := tmp_path / "log.jsonl").write_text(json.dumps(turns) + "\n{torn")
    paths = [log, FIXTURES / "tau-bench.json", FIXTURES / "swe-agent.traj"]
    arguments = [*paths, "--out", tmp_path / "out.jsonl", "--outcomes", tmp_path / "runs.csv"]
    result = CliRunner().invoke(main, ["collect", *map(str, arguments)])
    assert result.exit_code == 0 and f"skipped {log}:2: not JSON" in result.stderr
    assert result.stdout.splitlines()[-1].split()[1] == str((tmp_path / "out.jsonl").read_text().count("\n"))
    found = [outcome[:3] for outcome in read_outcomes(tmp_path / "runs.csv")]
    assert found == [(1, False, False), (2, True, False), (1, True, False), (1, None, True)]


@pytest.mark.parametrize("name", ["absent", "empty", "notes.json"])
def test_nothing_to_read_is_an_error_and_writes_nothing(tmp_path, name):
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.json").write_text('{"title": "notes"}')
    with pytest.raises(InputError, match=name):
        collect([tmp_path / name], tmp_path / "out.jsonl")
    assert not (tmp_path / "out.jsonl").exists()


def test_the_runs_that_a_host_recorded_are_kept(tmp_path):
    recorded = [Outcome(n, True, agent="mine") for n in range(200)]
    for outcome in recorded:
        append_outcome(tmp_path / "runs.jsonl", outcome)
    collect([FIXTURES / "codex.jsonl"], tmp_path / "out.jsonl", outcomes=tmp_path / "runs.jsonl")
    *kept, added = read_outcomes(tmp_path / "runs.jsonl")
    assert kept == recorded and added.agent == "codex"


def test_runs_into_one_file_at_the_same_time_lose_nothing(tmp_path):
    commands = []
    for name in "ab":
        chats = [json.dumps(user(f"{name} {n}") + says("Done.")) for n in range(1000)]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(chats))
        commands.append([sys.executable, "-m", "victor_edge", "collect", f"{name}.jsonl", "--out", "out.jsonl"])
    running = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in running] == [0, 0]
    assert (tmp_path / "out.jsonl").read_text().count("TASK_CLASSIFICATION") == 2000


def test_a_file_with_six_steps_a_moment_keeps_its_labels_and_gains_no_twins(collected, tmp_path):
    messages = user("Read them") + [message for n in range(12) for message in runs(f"cat {n}", "line\n" * 99)]
    old = []
    for line in collected(messages=messages):
        if "steps" in line["input"]:
            line["input"]["steps"] = line["input"]["steps"][-6:]
            compact = json.dumps(line["input"], separators=(",", ":"), ensure_ascii=False)
            line["id"] = hashlib.sha256(compact.encode()).hexdigest()[:20]
        old.append(line | {"output": {"tools": ["edited by hand"]}})
    (tmp_path / "out.jsonl").write_text("".join(json.dumps(line) + "\n" for line in old))
    assert collected(messages=messages) == old


def test_a_turn_that_went_on_to_more_tools_gets_them_all(collected):
    collected(messages=user("Fix it") + runs("make"))
    lines = collected(messages=user("Fix it") + runs("make") + runs("a.py", tool="edit"))
    assert [line["output"] for line in lines if line["decision_type"] == "TOOL_SELECTION"] == [
        {"tools": ["bash", "edit"]}
    ]


def test_the_sample_logs_are_read_whole(tmp_path):
    counts = collect([Path(__file__).parents[2] / "data/logs"], tmp_path / "out.jsonl")
    assert (counts.conversations.total(), counts.skipped.lines()) == (60, [])


def test_a_run_that_went_on_is_updated_and_a_like_run_of_another_log_is_added(tmp_path):
    grown = WORK[:-1] + runs("make test") + says("Fixed.") + user("Thanks")
    for name, messages in [("a.json", WORK[:-1]), ("a.json", grown), ("b.json", grown), ("b.json", grown)]:
        (tmp_path / name).write_text(json.dumps(messages))
        collect([tmp_path / name], tmp_path / "out.jsonl", outcomes=tmp_path / "runs.jsonl")
    assert [outcome[:2] for outcome in read_outcomes(tmp_path / "runs.jsonl")] == [(2, True), (2, True)]


def test_a_secret_in_a_list_of_arguments_is_hidden(collected):
    messages = user("Connect") + runs(["psql", "--password", "hunter2hunter2"])
    assert "hunter2" not in json.dumps(collected(messages=messages))


def test_a_like_request_elsewhere_leaves_a_label_as_it_is(collected):
    first = collected(messages=user("Fix it") + runs("make"), id="a")
    both = collected(messages=user("Fix it") + runs("make") + runs("a.py", tool="edit"), id="b")
    assert both[: len(first)] == first


def test_a_file_that_was_cut_off_is_not_taken_for_our_own(tmp_path):
    (out := tmp_path / "export.json").write_text('{"orders": [1, 2')
    with pytest.raises(InputError, match="export"):
        collect([FIXTURES / "codex.jsonl"], out)
    assert out.read_text() == '{"orders": [1, 2'
