import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from victor_edge.decisions import BUILT_IN
from victor_edge.files import InputError
from victor_edge.files.checksums import sha256
from victor_edge.files.examples import read_examples
from victor_edge.stages.dataset import OwnFiles, build
from victor_edge.stages.recipe import DatasetRecipe


def error(text, label="permanent", **notes):
    return {"decision_type": "ERROR_CLASSIFICATION", "input": text, "output": {"error_type": label}, **notes}


FILLER = [error(f"filler {n}") for n in range(60)]


def split(folder, train, holdout=(), own=(), **recipe):
    for name, lines in {"in": train, "held": holdout}.items():
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    recipe = DatasetRecipe(train=[folder / "in.jsonl"], holdout=[folder / "held.jsonl"] if holdout else [], **recipe)
    summary = build(recipe, [], 0, OwnFiles(labelled=own), folder / "out")
    return summary, {path.stem: list(read_examples([path])) for path in (folder / "out").iterdir()}


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 8)), max_size=80), st.sampled_from(["group", "source"]))
def test_no_group_or_text_straddles_a_split_and_none_is_lost(tmp_path_factory, pairs, key):
    lines = [error(f"text {text}", **{key: f"g{group}"}) for text, group in pairs] + FILLER
    _, splits = split(tmp_path_factory.mktemp("split"), lines)
    texts = [example.context.error_message for examples in splits.values() for example in examples]
    assert sorted(texts) == sorted({line["input"] for line in lines})
    groups = [{example.group for example in examples} for examples in splits.values()]
    assert sum(map(len, groups)) == len(set().union(*groups))


def test_rows_in_the_holdout_are_dropped_and_counted_however_they_are_spelt(tmp_path):
    summary, splits = split(tmp_path, [*FILLER, error("Disk  FULL"), FILLER[0]], holdout=[error("disk full")])
    assert summary["dropped examples"] == {"in the holdout": 1, "duplicate": 1}
    assert len(splits["train"]) + len(splits["validation"]) == len(FILLER)


def test_corrections_win_and_are_always_trained_on(tmp_path):
    corrections = [error(f"filler {n}", "transient", origin="correction") for n in range(20)]
    _, splits = split(tmp_path, [*FILLER, *corrections, *FILLER], most_moments=25)
    assert sum(example.output == {"error_type": "transient"} for example in splits["train"]) == 20


def test_a_group_that_stands_in_the_holdout_is_not_trained_on_but_a_correction_is(tmp_path):
    train = [*FILLER, error("early", group="chat"), error("wrong", "transient", origin="correction")]
    summary, splits = split(tmp_path, train, holdout=[error("late", group="chat"), error("wrong")])
    assert summary["dropped examples"] == {"in the holdout": 1}
    assert [example.context.error_message for example in splits["holdout"]] == ["late"]
    assert splits["train"][0].is_correction


def test_logs_that_prove_only_one_label_are_thinned_and_keep_most_of_their_data_out_of_the_holdout(tmp_path):
    lines = [error(f"mine {n}", "retryable", group="long" if n > 4 else "short") for n in range(200)]
    (tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, lines)))
    summary, splits = split(tmp_path, FILLER, own=[tmp_path / "own.jsonl"])
    assert {example.group for example in splits["holdout"]} == {"short"}
    assert summary["dropped examples"] == {"all with one label": 195 - 30}


def test_a_benchmarks_tasks_are_groups_of_their_own(tmp_path):
    lines = [error(f"step {n}", source="bench", id=f"task{n // 2}@{n}") for n in range(100)]
    _, splits = split(tmp_path, lines, task_sources=["bench"])
    assert all(example.group == example.id.partition("@")[0] for example in splits["validation"])
    with pytest.raises(InputError, match="too few groups"):
        split(tmp_path, lines)


def test_a_field_that_nothing_teaches_is_refused(tmp_path):
    lines = [{"decision_type": "TASK_CLASSIFICATION", "input": f"fix {n}", "output": "action"} for n in range(40)]
    with pytest.raises(InputError, match="no training example gives deliverables"):
        split(tmp_path, lines)


def retraining(folder, own, stock=FILLER, holdout=None, moments=(), **recipe):
    for name, lines in {"own": own, "stock": stock, "held": holdout or [error("frozen")], "seen": moments}.items():
        (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    recipe = DatasetRecipe(train=[folder / "stock.jsonl"], holdout=[folder / "held.jsonl"], **recipe)
    files = OwnFiles(labelled=[folder / "own.jsonl"], moments=[folder / "seen.jsonl"])
    summary = build(recipe, [], 0, files, folder / "out", known=[decision.name for decision in BUILT_IN])
    return summary, {path.stem: list(read_examples([path])) for path in (folder / "out").iterdir()}


def texts(examples):
    return {example.context.error_message for example in examples}


TAUGHT = [
    error(f"mine {n}", ["permanent", "transient"][n % 2], group=f"chat{n // 5}", origin="teacher:x") for n in range(200)
]


def test_a_retraining_is_trained_and_judged_on_the_users_own_rows_alone(tmp_path):
    cases = [error(f"case {n}", source="a-kind") for n in range(30)]
    seen = [error(f"open {n}", group=f"chat{n}") | {"output": None} for n in range(40)]
    summary, splits = retraining(tmp_path, TAUGHT + cases, FILLER + cases, cases, seen + cases)
    assert (summary["holdout"], summary["teachers"]) == ("yours", ["x"])
    assert splits["holdout"]
    assert texts(splits["train"] + splits["validation"] + splits["holdout"]) == {line["input"] for line in TAUGHT}
    assert texts(splits["replay"]) == {line["input"] for line in FILLER}
    assert {e.group for e in splits["unlabelled"]} == {e.group for e in splits["train"]}
    assert not any(text.startswith("case") for examples in splits.values() for text in texts(examples))


def test_with_a_correction_in_every_conversation_no_stand_in_is_called_yours(tmp_path):
    corrections = [error(f"wrong {n}", group=f"chat{n}", origin="correction") for n in range(40)]
    summary, splits = retraining(tmp_path, TAUGHT + corrections)
    assert "holdout" not in summary
    assert splits["holdout"] == splits["validation"] == []


def test_a_few_lines_written_by_hand_are_all_learned_as_corrections(tmp_path):
    _, splits = retraining(tmp_path, [error(f"mine {n}") for n in range(40)])
    assert [example.is_correction for example in splits["train"]] == [True] * 40


def test_a_sample_keeps_the_users_rows(tmp_path):
    (tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, TAUGHT[:20])))
    _, splits = split(tmp_path, FILLER, own=[tmp_path / "own.jsonl"], most_moments=20)
    assert {line["input"] for line in TAUGHT[:20]} <= set().union(*map(texts, splits.values()))


def test_a_recipe_without_the_data_that_it_was_made_for_is_refused(tmp_path):
    with pytest.raises(InputError, match="made for 1,000 moments or more"):
        split(tmp_path, FILLER, least_moments=1000)


def test_the_holdout_is_the_frozen_one(root):
    frozen = dict(reversed(line.split()) for line in (root / "data/holdout.sha256").read_text().splitlines())
    assert frozen == {f"holdout/{path.name}": sha256(path) for path in (root / "data/holdout").iterdir()}


def test_the_corpus_covers_every_label(root):
    taught = {(e.decision.name, *label) for e in read_examples([root / "data/train"]) for label in e.labels.items()}
    assert taught == {(d.name, q.name, label) for d in BUILT_IN for q in d.questions for label in q.labels}
