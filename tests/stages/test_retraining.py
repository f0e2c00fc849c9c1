"""Retraining a finished model, and declaring decisions with few examples or none."""

import json
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import yaml

from victor_edge.files.examples import read_examples
from victor_edge.model.gguf_reader import GGUF
from victor_edge.model.tiers import Tiers
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.training.prototypes import fit_prototypes

POLICIES = yaml.safe_load(Path(__file__).with_name("policies.yaml").read_text())
EFFORTS = ["accurate", "fast", "network"]
# This team's lock never clears by itself, whatever the message suggests.
LOCKED = "warehouse lock {} is held by another process, try again in a few seconds"
SHOP = """
decisions:
  - name: route
    inputs: [text]
    labels: {buy: wants to order goods, refund: wants money back, delivery: asks where a parcel is}
"""
MESSAGES = {"buy": "I'd like to purchase a kettle", "refund": "reimburse me", "delivery": "where is my parcel now?"}


def write_lines(path, lines):
    path.write_text("\n".join(map(json.dumps, lines)))
    return path


def follows(edge, part):
    asked = [(policy, edge.classify_sync(policy["decision"], x)) for policy in POLICIES.values() for x in policy[part]]
    return np.mean([policy["output"].items() <= result.output.model_dump().items() for policy, result in asked])


def answers(edge, examples):
    return [edge.classify_sync(example.decision.name, example.context).output for example in examples]


@pytest.fixture(scope="module")
def holdout(root):
    files = [root / f"data/holdout/{name}.jsonl" for name in ("error", "request", "reply", "steps")]
    return list(islice(read_examples(files), 0, None, 16))


@pytest.fixture(scope="module")
def retrain(edge_command, tmp_path_factory, holdout):
    """Runs a command of the retraining recipe on a sample of `data/`."""
    kept = write_lines(tmp_path_factory.mktemp("kept") / "holdout.jsonl", [e.line() for e in holdout[::4]])

    def run(command, folder, *arguments, recipe="", replayed="data/train/error.jsonl", status=0):
        (folder / "recipe.yaml").write_text(
            f"extends: {Path(__file__).parents[2] / 'configs/retrain.yaml'}\n"
            f"dataset: {{train: [{replayed}], holdout: {kept}, most_moments: 400}}\n{recipe}"
        )
        return edge_command(
            command, "--config", folder / "recipe.yaml", "--out", folder / "run", *arguments, status=status
        )

    return run


@pytest.fixture(scope="module")
def corrected(retrain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corrected")
    lines = [
        {"decision_type": policy["decision"], "input": text, "output": policy["output"]}
        for policy in POLICIES.values()
        for text in policy["corrections"]
    ]
    logs = write_lines(folder / "corrections.jsonl", [line | {"origin": "correction"} for line in lines])
    replayed = ", ".join(f"data/train/{name}.jsonl" for name in ("error", "request", "reply"))
    output = retrain("all", folder, "--logs", logs, replayed=replayed)
    assert "Verdict: cannot tell" in output
    return folder / "run/package/victor-edge.gguf"


@pytest.mark.parametrize("effort", EFFORTS)
def test_twenty_corrections_set_a_policy_at_every_effort(corrected, open_edge, effort):
    before, after = open_edge(effort=effort), open_edge(model=corrected, effort=effort)
    assert follows(before, "paraphrases") < 0.5
    assert follows(after, "corrections") == 1
    assert follows(after, "paraphrases") >= 0.8


def test_corrected_decisions_mostly_hold_and_the_others_do_not_move_at_all(corrected, open_edge, holdout):
    changing = {policy["decision"] for policy in POLICIES.values()}
    pairs = list(zip(holdout, answers(open_edge(), holdout), answers(open_edge(model=corrected), holdout), strict=True))
    assert all(old == new for e, old, new in pairs if e.decision.name not in changing)
    headlines = [[getattr(x, e.decision.headline) for x in both] for e, *both in pairs if e.decision.name in changing]
    assert np.mean([old == new for old, new in headlines]) > 0.9


def test_the_layers_calibration_and_gates_stay_and_llama_cpp_follows_too(corrected, open_edge):
    old, new = GGUF(SHIPPED).read_tensors(), GGUF(corrected).read_tensors()
    assert all(new[name].data.tobytes() == tensor.data.tobytes() for name, tensor in old.items())
    kept = {"moments", "gates", "exit_gates"}
    assert Tiers(corrected, 1).manifest.model_dump(include=kept) == Tiers(SHIPPED, 1).manifest.model_dump(include=kept)
    assert follows(open_edge(model=corrected, engine="llama.cpp"), "corrections") > 0.95


def test_one_correction_in_a_decision_log_outweighs_many_like_it_that_have_none(retrain, open_edge, tmp_path):
    with open_edge(log=tmp_path / "decisions.jsonl") as edge:
        results = [edge.classify_sync("ERROR_CLASSIFICATION", LOCKED.format(a + b)) for a in "abcde" for b in "fghijk"]
        assert results[0].output.error_type == "transient"
        edge.correct(results[0].id, "permanent")
    retrain("adapt", tmp_path, "--logs", tmp_path / "decisions.jsonl")
    for effort in EFFORTS:
        edge = open_edge(model=tmp_path / "run/adapt/victor-edge.gguf", effort=effort)
        assert edge.classify_sync("ERROR_CLASSIFICATION", LOCKED.format("af")).output.error_type == "permanent"
    edge = open_edge(model=tmp_path / "run/adapt/victor-edge.gguf")
    assert edge.classify_sync("ERROR_CLASSIFICATION", LOCKED.format("xy")).output.error_type == "permanent"


@pytest.fixture(scope="module")
def joined(retrain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("joined")
    retrain("all", folder, recipe=SHOP)
    return folder / "run/package/victor-edge.gguf"


@pytest.mark.parametrize("engine", ["onnxruntime", "llama.cpp"])
def test_a_decision_joins_from_descriptions_and_built_in_answers_stay(joined, open_edge, holdout, engine):
    edge = open_edge(model=joined, engine=engine)
    assert {edge.classify_sync("route", text).output.label: text for text in MESSAGES.values()} == MESSAGES
    assert answers(edge, holdout[::8]) == answers(open_edge(engine=engine), holdout[::8])


def test_a_joined_decision_can_be_corrected_but_not_declared_otherwise(joined, retrain, open_edge, tmp_path):
    line = {"decision_type": "route", "input": MESSAGES["delivery"], "output": "refund", "rejected": "delivery"}
    logs, base = write_lines(tmp_path / "logs.jsonl", [line]), f"shrink: {{base: {joined}}}"
    retrain("adapt", tmp_path, "--logs", logs, recipe=SHOP + base)
    edge = open_edge(model=tmp_path / "run/adapt/victor-edge.gguf")
    assert [edge.classify_sync("route", text).output.label for text in MESSAGES.values()] == ["buy", "refund", "refund"]
    assert "other labels" in retrain("adapt", tmp_path, recipe=SHOP.replace("buy:", "order:") + base, status=1)


def test_a_joined_file_that_was_cut_short_is_refused(joined, open_edge, tmp_path):
    (tmp_path / "cut.gguf").write_bytes(joined.read_bytes()[:-1000])
    assert "truncated" in open_edge(model=tmp_path / "cut.gguf").load_error


def test_descriptions_alone_are_packaged_with_a_warning_but_pass_no_threshold(edge_command, open_edge, tmp_path):
    (tmp_path / "recipe.yaml").write_text(SHOP + "shrink: {layers: 2, vocabulary: 8192}")
    command = ["all", "--config", tmp_path / "recipe.yaml", "--out", tmp_path / "run"]
    assert "not evaluated" in edge_command(*command)
    edge = open_edge(model=tmp_path / "run/package/victor-edge.gguf")
    assert edge.classify_sync("route", "I want my money back").output.label == "refund"
    assert "no examples to evaluate on" in edge_command(*command, "--set", "evaluate.thresholds.mean=0.5", status=1)


@pytest.mark.parametrize("shots", [1, 3, 10])
@pytest.mark.parametrize("described", [True, False])
def test_prototypes_keep_up_with_the_nearest_centroid_even_with_meaningless_descriptions(shots, described):
    rng, labels, width = np.random.default_rng(0), 20, 64
    centers, noise = rng.normal(size=(labels, width)), rng.uniform(0.5, 3, width)

    def draw(count):
        return np.tile(centers, (count, 1)) + rng.normal(size=(count * labels, width)) * noise

    descriptions, examples, unseen = draw(1) if described else rng.normal(size=centers.shape), draw(shots), draw(100)
    states = np.concatenate([descriptions, examples])
    head = fit_prototypes(states, np.tile(np.eye(labels), (shots + 1, 1)), np.arange(len(states)) < labels)
    centroids = examples.reshape(shots, labels, width).mean(axis=0)
    centroids /= np.linalg.norm(centroids, axis=1, keepdims=True)
    ours, theirs = (
        np.mean((unseen @ w.T).argmax(axis=1) == np.arange(len(unseen)) % labels) for w in (head, centroids)
    )
    assert ours > theirs - 0.01
