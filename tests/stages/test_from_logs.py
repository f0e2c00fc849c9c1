"""The way from logs to the splits. Nothing here trains."""

import json
import shutil

import pytest

from victor_edge.files.examples import read_examples
from victor_edge.runtime.embedded.location import SHIPPED

SMALL = ["--set", "dataset.train=data/train/error.jsonl", "--set", "dataset.holdout=data/holdout/error.jsonl"]


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def logs(tmp_path):
    errors = ["KeyError: 'name'", "429 Too Many Requests", "read ECONNRESET", "permission denied: /etc/shadow"]
    lines = [json.dumps({"decision_type": "ERROR_CLASSIFICATION", "input": error}) for error in errors]
    (tmp_path / "errors.jsonl").write_text("\n".join(lines))
    return tmp_path / "errors.jsonl"


@pytest.fixture
def new_model(edge_command, logs, tmp_path):
    """Runs a recipe that names its own logs, and no teacher."""
    recipe = ["--config", "configs/tiny.yaml", "--set", f"logs={logs}", *SMALL, "--set", "dataset.most_moments=null"]
    return lambda *command: edge_command(*command, *recipe, "--out", tmp_path / "run")


def learned(run, text):
    examples = read_examples([run / "dataset/train.jsonl", run / "dataset/validation.jsonl"])
    return next(example for example in examples if example.context.error_message == text)


def test_the_shipped_model_labels_a_recipes_logs_and_the_users_edits_stand(new_model, tmp_path):
    run = tmp_path / "run"
    new_model("all", "--stop-after", "distill")
    first, *others = map(json.loads, (run / "labelled.jsonl").read_text().splitlines())
    assert (first["output"], len(others)) == ({"error_type": "permanent"}, 3)
    first["output"]["error_type"] = "transient"
    (run / "labelled.jsonl").write_text("\n".join(map(json.dumps, [first, *others])))

    new_model("all", "--stop-after", "distill")
    new_model("dataset")
    edited, untouched = learned(run, "KeyError: 'name'"), learned(run, "429 Too Many Requests")
    assert (edited.output, edited.probabilities) == ({"error_type": "transient"}, None)
    assert untouched.origin.startswith("teacher:") and untouched.probabilities


def test_another_teacher_under_the_same_name_labels_again(new_model, tmp_path):
    teacher = shutil.copyfile(SHIPPED, tmp_path / "teacher.gguf")
    command = ["dataset", "--teacher", f"local:{teacher}"]
    new_model(*command)
    assert "distill: up to date" in new_model(*command)
    with teacher.open("ab") as file:
        file.write(bytes(32))
    assert "distill: starting" in new_model(*command)


def test_a_retraining_without_labels_stops_before_training_and_says_how_to_get_some(edge_command, tmp_path):
    logs = ["--logs", "data/logs/codex"]
    output = edge_command("all", "--config", "configs/retrain.yaml", *logs, *SMALL, "--out", tmp_path / "run", status=1)
    assert all(words in output for words in ["nothing to learn from", "TEACHER=", "victor-edge review"])
    assert not list(tmp_path.glob("run/shrink*"))


def test_example_lines_alone_are_enough_for_a_retraining(edge_command, logs, tmp_path):
    lines = [json.loads(line) | {"output": "transient"} for line in logs.read_text().splitlines()]
    logs.write_text("\n".join(map(json.dumps, lines)))
    edge_command("dataset", "--config", "configs/retrain.yaml", "--logs", logs, *SMALL, "--out", tmp_path / "run")
    train = list(read_examples([tmp_path / "run/dataset/train.jsonl"]))
    assert [example.output for example in train] == [{"error_type": "transient"}] * 4
