import os
import shlex
import subprocess
import sys

import pytest

from victor_edge.cli import main
from victor_edge.runtime.embedded.location import SHIPPED


@pytest.fixture
def make(root, tmp_path):
    """Runs make with an environment that counts as installed, whose `victor-edge` is the one under test."""
    command = tmp_path / "venv/bin/victor-edge"
    command.parent.mkdir(parents=True)
    command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m victor_edge "$@"\n')
    command.chmod(0o755)
    (tmp_path / "venv/.installed").touch()

    def run(line, fails=False, **variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
        arguments = ["make", f"VENV={tmp_path / 'venv'}", *shlex.split(line)]
        finished = subprocess.run(arguments, cwd=root, env=environment | variables, capture_output=True, text=True)
        assert bool(finished.returncode) == fails, finished.stderr
        return finished.stdout + finished.stderr

    return run


@pytest.fixture
def plan(make):
    """The options of each `victor-edge` command that make would run, as that command reads them."""

    def read(line, **variables):
        lines = map(shlex.split, make(f"-n {line}", **variables).replace("\\\n", "").splitlines())
        commands = [words[1:] for words in lines if words[0].endswith("/victor-edge")]
        return [main.get_command(None, name).make_context(name, words).params for name, *words in commands]

    return read


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("all DRYRUN=1", "does not use DRYRUN"),
        ("all MODEL=mine.gguf", "does not use MODEL"),
        ("gate RECIPE=release", "does not use RECIPE"),
        ("collect LOGS=x TEACHER=shipped", "does not use TEACHER"),
        ("publish REPO=a/b RECIPE=mine", "does not use RECIPE"),
        ("publish REPO=a/b RUN=mine MODEL=other.gguf", "does not use MODEL"),
        ("publish", "needs REPO"),
        ("all RECIPE=quick CONFIG=mine.yaml", "not both"),
        ("all ship DRY_RUN=1", "make ship has no dry run"),
        ("all DRY_RUN=yes", "must be 1 or 0"),
        ("publish REPO=a/b RUN=mine PUBLIC=no", "must be 1 or 0"),
    ],
)
def test_a_variable_that_would_be_ignored_is_an_error(make, line, message):
    assert message in make(f"-n {line}", fails=True)


@pytest.mark.parametrize("target", ["all", "collect", "distill", "dataset", "sft", "evaluate", "package"])
def test_a_dry_run_reaches_every_command(plan, target):
    for commands in (plan(f"{target} DRY_RUN=1"), plan(target, DRY_RUN="1")):
        assert {command["dry_run"] for command in commands} == {True}


def test_a_dry_run_sends_nothing_to_the_teacher(make, loopback, tmp_path):
    requests = []
    server = loopback(lambda request: requests.append(request.path) or (401, {}, b"{}"))
    settings = f"distill.base_url={server} distill.cache={tmp_path}/cache distill.most_moments=2"
    line = f"distill LOGS=data/logs/codex TEACHER=openai:any RUN={tmp_path}/run SET='{settings}'"
    assert "moments: 2" in make(f"{line} DRY_RUN=1")
    assert not requests
    make(line, fails=True, no_proxy="127.0.0.1")
    assert requests


def test_paths_and_settings_arrive_as_typed(plan, tmp_path):
    (tmp_path / "Ann's logs").mkdir()
    settings = "SET='seed=1 shrink.exits=[2,4]' EXTRA_DATA='data/holdout/re*.jsonl more.csv'"
    (options,) = plan(f'all LOGS="{tmp_path}/Ann\'s logs" {settings}')
    assert options["logs"] == (tmp_path / "Ann's logs",)
    assert options["assignments"] == ("seed=1", "shrink.exits=[2,4]")
    assert [path.name for path in options["extra_data"]] == ["reply.jsonl", "request.jsonl", "more.csv"]
    assert options["config"].name == "retrain.yaml"


@pytest.mark.parametrize("target", ["gate", "release"])
def test_the_gate_takes_a_users_recipe_holdout_and_rival(plan, target):
    (options,) = plan(f"{target} CONFIG=mine.yaml MODEL=new.gguf HOLDOUT=gold.jsonl AGAINST=shipped")
    assert (options["config"].name, options["model"], options["against"]) == ("mine.yaml", "new.gguf", "shipped")
    assert [path.name for path in options["holdout"]] == ["gold.jsonl"]


def test_the_stock_gate_covers_the_real_test_data_where_it_is(plan, root):
    recipes = {options["config"].stem for options in plan("gate")}
    assert recipes == {"thresholds", *["field-thresholds"] * (root.parent / "shared/field").is_dir()}


def test_publish_uploads_the_run_that_it_is_given(plan):
    (options,) = plan("publish RUN=runs/mine REPO=acme/edge DRY_RUN=1")
    assert (str(options["release"]), options["dry_run"], options["public"]) == ("runs/mine/package", True, False)


def test_ship_gates_the_runs_model_and_copies_it_over_the_shipped_one(make, plan, root):
    assert {options["model"] for options in plan("ship RECIPE=release")} == {"runs/release/package/victor-edge.gguf"}
    copy, model, _card, folder = shlex.split(make("-n ship RECIPE=release").splitlines()[-1])
    assert (copy, root / folder / model.rpartition("/")[2]) == ("cp", SHIPPED)


def test_help_names_every_target(make, root):
    targets = make("-np help").partition("\n.PHONY: ")[2].splitlines()[0].split()
    assert set(targets) - set(make("help").split()) == {"help"}
