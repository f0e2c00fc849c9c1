import json
import shutil
import subprocess
import sys
import time
import zipfile

import pytest
import torch

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.files.checksums import sha256
from victor_edge.stages.evaluation import Evaluation
from victor_edge.stages.runner import read_stamp
from victor_edge.training.rows import read_rows
from victor_edge.training.student import Student

STAGES = ["dataset", "shrink", "sft", "dpo", "linear", "quantize", "evaluate", "package"]


@pytest.fixture
def run(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "run")


def weights(folder):
    return Student.load(folder).network.state_dict()


def test_a_smollm_learns_without_the_linear_tier_or_the_rules(edge_command, root, tiny_recipe, tmp_path):
    recipe = tiny_recipe(
        "dataset: {train: data/train/error.jsonl, most_moments: null}\n"
        "shrink: {base: HuggingFaceTB/SmolLM2-135M, vocabulary: 2048}\n"
        "sft: {batch_size: 16, checkpoint_steps: 1000, rationale_share: 0.05}"
    )
    edge_command("sft", "--config", recipe, "--out", tmp_path / "run")
    student = Student.load(tmp_path / "run/sft")
    rows = read_rows(root / "data/holdout/error.jsonl", student.manifest)
    labels = student.manifest.moments["error"]["error_type"].labels
    answers = [labels[logits.argmax()] for logits in student.predict(rows)]
    right = [answer == row.label("error_type") for answer, row in zip(answers, rows, strict=True)]
    assert sum(right) > 0.6 * len(right)  # The commonest label gets 0.40.


def test_evaluate_writes_its_predictions_and_draws_the_curves(tiny_run):
    lines = list(map(json.loads, (tiny_run / "evaluate/predictions.jsonl").read_text().splitlines()))
    right = [line["prediction"]["error_type"] == line["output"]["error_type"] for line in lines]
    assert sum(right) / len(right) == pytest.approx(Evaluation.read(tiny_run / "evaluate").mean)
    step, loss = json.loads((tiny_run / "sft/curves.json").read_text())["eval_loss"][-1]
    assert f"step {step}: {loss:.3f}" in (tiny_run / "evaluate/report.html").read_text()


def test_a_worse_model_is_not_packaged_and_the_last_line_says_why(edge_command, tiny_run, tmp_path):
    models = ["--model", tiny_run / "package/victor-edge.gguf", "--against", "shipped"]
    own = ["--holdout", "data/holdout/error.jsonl"]
    output = edge_command("package", "--config", "configs/tiny.yaml", "--out", tmp_path, *models, *own, status=1)
    assert output.splitlines()[-1].startswith("Verdict: worse. On your held-out examples, mean score went from")
    assert not (tmp_path / "package").exists()


def test_unchanged_stages_are_skipped(edge_command, run):
    output = edge_command("all", "--config", "configs/tiny.yaml", "--out", run)
    assert [stage for stage in STAGES if f"{stage}: up to date" in output] == STAGES


def test_a_changed_section_or_a_damaged_result_reruns_only_what_follows(edge_command, run, tiny_recipe):
    (run / "dataset/holdout.jsonl").write_text("")
    output = edge_command("quantize", "--config", tiny_recipe("linear: {iterations: 2}"), "--out", run)
    assert [stage for stage in STAGES if f"{stage}: starting" in output] == ["dataset", "linear", "quantize"]


def test_evaluate_fails_below_a_threshold_even_when_skipped(edge_command, run, tiny_recipe):
    recipe = tiny_recipe("evaluate: {thresholds: {mean: 0.99, size_mb: 1, decisions: {error_classification: 0.98}}}")
    output = edge_command("evaluate", "--config", recipe, "--out", run, status=1)
    assert all(miss in output for miss in ["evaluate: up to date", "under 0.99", "under 0.98", "over 1.0"])


def test_dpo_that_harms_validation_is_not_kept(edge_command, run, tiny_recipe):
    edge_command("dpo", "--config", tiny_recipe("dpo: {learning_rate: 0.05, epochs: 2}"), "--out", run)
    summary = read_stamp(run / "dpo")["summary"]
    assert summary["validation"].startswith("-")
    assert not summary["kept"]
    torch.testing.assert_close(weights(run / "dpo"), weights(run / "sft"), rtol=0, atol=0)


def test_a_killed_sft_resumes_and_ends_where_it_would_have(edge_command, root, run, tiny_run):
    shutil.rmtree(run / "sft")
    command = [sys.executable, "-m", "victor_edge", "sft", "--config", "configs/tiny.yaml", "--out", run]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(run.glob("sft.draft/*/checkpoint-30")):
            time.sleep(0.02)
        process.kill()
    assert not (run / "sft").exists()
    assert "resumed from: checkpoint-" in edge_command(*command[3:])
    torch.testing.assert_close(weights(run / "sft"), weights(tiny_run / "sft"), rtol=0, atol=2e-3)


def test_lora_is_merged_into_an_ordinary_model(edge_command, run, tiny_recipe):
    edge_command("sft", "--config", tiny_recipe("sft: {lora_rank: 4, epochs: 0.2}"), "--out", run)
    before, after = weights(run / "shrink"), weights(run / "sft")
    assert before.keys() == after.keys()
    query = "backbone.encoder.layer.0.attention.self.query.weight"
    assert torch.linalg.matrix_rank(after[query] - before[query], atol=1e-5) == 4
    assert after["heads.0.weight"][-1].any()
    assert not before["heads.0.weight"][-1].any()
    assert "LoRA" in read_stamp(run / "sft")["summary"]["QAT"]


def test_sft_runs_on_two_processes_under_accelerate(root, run, tiny_recipe):
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes=2"]
    local = ["--main_process_ip=127.0.0.1", "--main_process_port=0", "--num_cpu_threads_per_process=1"]
    sft = ["-m", "victor_edge", "sft", "--config", tiny_recipe("sft: {epochs: 0.2}"), "--out", run]
    finished = subprocess.run([*launch, *local, *sft], cwd=root, capture_output=True, text=True, timeout=600)
    assert finished.returncode == 0, finished.stderr
    assert read_stamp(run / "sft")["summary"]["steps"] == 480 * 0.2 / (2 * 8)
    assert weights(run / "sft")["heads.0.weight"][-1].any()


def test_the_package_ships_the_runs_own_model_and_card(tiny_run, root):
    package = tiny_run / "package"
    card = (package / "README.md").read_text()
    assert sha256(package / "victor-edge.gguf") in card
    assert f"{json.loads((package / 'evaluation.json').read_text())['mean']:.3f}" in card
    assert sha256(root / "data/train/error.jsonl")[:16] in card
    assert f"torch {torch.__version__}" in card
    assert str(root) not in card
    with zipfile.ZipFile(next(package.glob("*.whl"))) as wheel:
        assert wheel.read("victor_edge/model/victor-edge.gguf") == (package / "victor-edge.gguf").read_bytes()
        assert wheel.read("victor_edge/model/README.md").decode() == card
        assert f"+m{sha256(package / 'victor-edge.gguf')[:8]}-" in wheel.filename
        assert "victor_edge/budget/__init__.py" in wheel.namelist()


def test_the_wheel_answers_outside_the_checkout_without_torch(tiny_run, tmp_path):
    wheel = next(tiny_run.glob("package/*.whl"))
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", tmp_path, wheel]
    subprocess.run(install, check=True, capture_output=True)
    program = (
        "import sys, victor_edge\n"
        "result = victor_edge.EdgeModelProvider().classify_sync('ERROR_CLASSIFICATION', 'x', 6e4)\n"
        "print(victor_edge.__file__, result.error, 'torch' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.split() == [str(tmp_path / "victor_edge/__init__.py"), "None", "False"]


def test_a_declared_decision_goes_from_a_spreadsheet_to_the_runtime(edge_command, tiny_recipe, tmp_path):
    things = ["apple", "pear", "plum", "fig", "lime", "kiwi", "melon", "grape", "peach", "mango"]
    asks = {
        "Buy": ["I want to buy {} {}s", "order {} {}s for me"],
        "refund": ["refund my {} {}s", "money back for {} {}s"],
    }
    rows = [
        f"{ask.format(n, x)};{label.upper()}" for label in asks for ask in asks[label] for x in things for n in range(3)
    ]
    (tmp_path / "shop.csv").write_text("\ufeffShop export\r\n\r\nText;Wish\r\n" + "\r\n".join(rows), newline="")
    recipe = tiny_recipe(
        "decisions: [{name: shop, inputs: [text], output: wish, labels: {Buy: wants goods, refund: wants money}}]\n"
        f"dataset: {{train: [{tmp_path / 'shop.csv'}], holdout: [], validation_share: 0.2}}\n"
        "evaluate: {thresholds: {mean: 0.9}}"
    )
    edge_command("evaluate", "--config", recipe, "--out", tmp_path / "run")
    model = tmp_path / "run/quantize/victor-edge.gguf"
    compared = edge_command("evaluate", "--config", recipe, "--out", tmp_path / "run", "--against", model)
    assert "+0.000 (+0.000 to +0.000)" in compared
    edge = EdgeModelProvider(EdgeSettings(model=model, timeout_ms=60_000))
    assert edge.classify_sync("shop", "please refund the bananas").output.wish == "refund"
    assert edge.classify_sync("SHOP", {"text": "I want to buy bananas"}).output.wish == "Buy"
    untrained = edge.classify_sync("ERROR_CLASSIFICATION", "oops")
    assert (untrained.source, untrained.unsure) == ("heuristic", True)


def test_going_on_from_a_stage_refuses_to_forget_a_decision(edge_command, tiny_run, tiny_recipe, tmp_path):
    base = tiny_run / "dpo"
    recipe = tiny_recipe(f"dataset: {{train: data/train/error.jsonl}}\nshrink: {{base: {base}}}")
    assert "would forget" in edge_command("shrink", "--config", recipe, "--out", tmp_path / "run", status=1)


def test_the_report_keeps_holdout_text_as_text(edge_command, tiny_run, tiny_recipe, tmp_path):
    lines = [
        {"decision_type": "ERROR_CLASSIFICATION", "input": "<script>alert(1)</script>", "output": label}
        for label in ("permanent", "transient")
    ]
    (tmp_path / "holdout.jsonl").write_text("\n".join(map(json.dumps, lines)))
    recipe, model = (
        tiny_recipe(f"dataset: {{holdout: [{tmp_path}/holdout.jsonl]}}"),
        tiny_run / "package/victor-edge.gguf",
    )
    output = edge_command(
        "evaluate", "--config", recipe, "--model", model, "--against", model, "--out", tmp_path / "run"
    )
    page = (tmp_path / "run/evaluate/report.html").read_text()
    assert "&lt;script&gt;alert" in page
    assert "<script" not in page
    assert "+0.000 (+0.000 to +0.000)" in output
