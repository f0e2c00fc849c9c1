from pathlib import Path

import pytest

from victor_edge.files import InputError
from victor_edge.files.examples import parse_example, read_examples

datasets = pytest.importorskip("datasets")

LINES = [
    {
        "decision_type": "ERROR_CLASSIFICATION",
        "input": {"error_message": "busy"},
        "output": {"error_type": "transient"},
    },
    {"decision_type": "TOOL_NECESSITY", "input": {"user_message": "hi"}, "output": {"requires_tools": False}},
    {"decision_type": "LOOP_DETECTION", "input": {"steps": [{"tool": "ls"}, {"text": "hm"}]}, "output": None},
]


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


def test_parquet_reads_like_json_lines(tmp_path):
    datasets.Dataset.from_list(LINES).to_parquet(tmp_path / "a[1].parquet")
    assert list(read_examples([tmp_path / "a[1].parquet"])) == [parse_example(line) for line in LINES]


def test_a_data_set_gives_its_training_split_with_class_labels_by_name(tmp_path):
    for split, label in [("train", 1), ("test", 0)]:
        rows = datasets.Dataset.from_list([{"decision_type": "ERROR_CLASSIFICATION", "text": split, "label": label}])
        rows = rows.cast_column("label", datasets.ClassLabel(names=["permanent", "transient"]))
        rows.to_parquet(tmp_path / "set" / f"{split}.parquet")

    def read(name):
        return [(example.context.error_message, example.output) for example in read_examples([Path(name)])]

    assert (
        read(f"hf:{tmp_path}/set") == read(tmp_path / "set/train.parquet") == [("train", {"error_type": "transient"})]
    )
    assert read(f"hf:{tmp_path}/set:test") == [("test", {"error_type": "permanent"})]
    with pytest.raises(InputError, match="did you mean 'test'"):
        read(f"hf:{tmp_path}/set:tset")


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "a.parquet").write_text("not Parquet")
    with pytest.raises(InputError, match=r"a\.parquet"):
        list(read_examples([tmp_path / "a.parquet"]))
