"""DPO alone, on a model that SFT has never shown the corrections."""

from pathlib import Path

import numpy as np
import pytest
import yaml

from victor_edge.decisions import BUILT_IN
from victor_edge.files.examples import parse_example, read_examples, write_examples
from victor_edge.stages.dpo import train_dpo
from victor_edge.stages.recipe import DpoRecipe
from victor_edge.training.rows import Row, read_rows, split_for_dpo
from victor_edge.training.student import Student

ERROR = BUILT_IN["ERROR_CLASSIFICATION"]
RECIPE = [
    "dataset={train: data/train/error.jsonl, holdout: data/holdout/error.jsonl}",
    "shrink={base: sentence-transformers/all-MiniLM-L6-v2, layers: 3, vocabulary: 8192}",
    "sft={epochs: 2, learning_rate: 3.0e-4}",
]
POLICY = yaml.safe_load(Path(__file__).with_name("policies.yaml").read_text())["tokens"]
CORRECTED, PARAPHRASES = POLICY["corrections"], POLICY["paraphrases"]


def answers(student, messages):
    rows = [Row(ERROR.moment, student.manifest.passages(ERROR.moment, ERROR.moment.parse(text))) for text in messages]
    labels = student.manifest.moments["error"]["error_type"].labels
    return np.array([labels[logits.argmax()] for logits in student.predict(rows)])


@pytest.fixture(scope="module")
def folder(edge_command, root, tmp_path_factory):
    """Holds a run up to SFT, which has not seen the corrections, and DPO's examples, which include them."""
    folder = tmp_path_factory.mktemp("dpo")
    edge_command("sft", "--config", "configs/tiny.yaml", *(f"--set={change}" for change in RECIPE), "--out", folder)
    (folder / "out").mkdir()
    line = {"decision_type": ERROR.name, "output": "retryable", "rejected": "permanent"}
    others = list(read_examples([root / "data/train/error.jsonl"]))
    write_examples(
        folder / "train.jsonl", [*(parse_example(line | {"input": text}) for text in CORRECTED), *others[100:]]
    )
    write_examples(folder / "validation.jsonl", others[:100])
    return folder


def test_dpo_alone_teaches_corrections_and_their_paraphrases_while_other_answers_hold(folder, root):
    summary = train_dpo(DpoRecipe(searched_moments=0), 0, False, folder, folder / "sft", folder / "out")
    before, after = Student.load(folder / "sft"), Student.load(folder / "out")
    assert summary["kept"]
    assert (answers(before, CORRECTED + PARAPHRASES) == "retryable").mean() < 0.3
    assert (answers(after, CORRECTED) == "retryable").mean() >= 0.9
    assert (answers(after, PARAPHRASES) == "retryable").mean() > 0.5
    others = list(read_examples([root / "data/holdout/error.jsonl"]))
    messages, wanted = [e.context.error_message for e in others], [e.output["error_type"] for e in others]
    assert (answers(after, messages) == wanted).mean() > (answers(before, messages) == wanted).mean() - 0.03


def test_sft_leaves_out_a_twentieth_at_most_and_no_correction(folder):
    rows = read_rows(folder / "train.jsonl", Student.load(folder / "sft").manifest)
    assert len(split_for_dpo(rows, 30)[1]) == 30
    assert len(split_for_dpo(rows, 10_000)[1]) == len(rows) // 20
    assert split_for_dpo(rows[:20], 10_000)[1] == []
