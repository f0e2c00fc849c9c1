"""DPO alone, on a model that SFT has never shown the corrections."""

from itertools import product

import numpy as np
import pytest

from victor_edge.decisions import BUILT_IN
from victor_edge.files.examples import parse_example, read_examples, write_examples
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.stages.dpo import train_dpo
from victor_edge.stages.recipe import DpoRecipe
from victor_edge.training.gguf_file import read_gguf
from victor_edge.training.rows import Row, read_rows, split_for_dpo
from victor_edge.training.student import Student

ERROR = BUILT_IN["ERROR_CLASSIFICATION"]
# This team's warehouse never frees a lock by itself, whatever the message suggests.
CORRECTED = [
    f"warehouse {thing} {state}"
    for thing, state in product(
        ["table orders", "ledger", "partition 7", "export", "schema"],
        ["is locked, try again shortly", "lock is held by another job", "lock wait timed out", "is busy: locked"],
    )
]
PARAPHRASES = [
    "could not lock the warehouse view; please wait and retry",
    "another session holds the lock on warehouse.customers",
    "timed out waiting for a warehouse lock",
    "the warehouse is locked right now, try later",
    "lock contention in the warehouse, retry in a minute",
    "warehouse: resource locked by a running query",
    "waiting for the lock on the warehouse index took too long",
    "write refused while the warehouse lock is taken",
]


def answers(student, messages):
    rows = [Row(ERROR.moment, student.manifest.passages(ERROR.moment, ERROR.moment.parse(text))) for text in messages]
    labels = student.manifest.moments["error"]["error_type"].labels
    return np.array([labels[logits.argmax()] for logits in student.predict(rows)])


@pytest.fixture(scope="module")
def folder(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dpo")
    for name in ("start", "out"):
        (folder / name).mkdir()
    read_gguf(SHIPPED)[0].save(folder / "start")
    line = {"decision_type": ERROR.name, "output": "permanent", "rejected": "transient"}
    others = list(read_examples([root / "data/train/error.jsonl"]))
    write_examples(
        folder / "train.jsonl", [*(parse_example(line | {"input": text}) for text in CORRECTED), *others[100:]]
    )
    write_examples(folder / "validation.jsonl", others[:100])
    return folder


def test_dpo_alone_teaches_corrections_and_their_paraphrases_while_other_answers_hold(folder, root):
    summary = train_dpo(DpoRecipe(searched_moments=0), 0, False, folder, folder / "start", folder / "out")
    before, after = Student.load(folder / "start"), Student.load(folder / "out")
    assert summary["kept"]
    assert (answers(before, CORRECTED + PARAPHRASES) == "permanent").mean() < 0.3
    assert (answers(after, CORRECTED) == "permanent").mean() >= 0.9
    assert (answers(after, PARAPHRASES) == "permanent").mean() > 0.5
    others = [example.context.error_message for example in read_examples([root / "data/holdout/error.jsonl"])]
    assert (answers(before, others) == answers(after, others)).mean() > 0.95


def test_sft_leaves_out_a_twentieth_at_most_and_no_correction(folder):
    rows = read_rows(folder / "train.jsonl", Student.load(folder / "start").manifest)
    assert len(split_for_dpo(rows, 30)[1]) == 30
    assert len(split_for_dpo(rows, 10_000)[1]) == len(rows) // 20
    assert split_for_dpo(rows[:20], 10_000)[1] == []
