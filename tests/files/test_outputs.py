import threading
from dataclasses import replace

import pytest

from victor_edge.files import InputError
from victor_edge.files.examples import (
    check_examples_output,
    merge_examples,
    parse_example,
    read_examples,
    write_examples,
)
from victor_edge.files.outputs import marked, writing

REPORT = marked("a report", b"our report")


def example(text, output="transient", **notes):
    return parse_example({"decision_type": "ERROR_CLASSIFICATION", "input": text, "output": output, **notes})


@pytest.mark.parametrize(
    "content",
    [
        "name: my recipe\n",
        '{"calls": 1, "success": true}\n',
        '{"format": "victor-edge-log", "decision_type": "ERROR_CLASSIFICATION", "input": "x"}\n',
        '{"decision_type": "ERROR_CLASSIFICATION", "input": "x"}\nmy notes\n',
        '{"my": "unfinished',
    ],
)
@pytest.mark.parametrize("write", [write_examples, merge_examples, lambda path, _: check_examples_output(path)])
def test_a_file_that_holds_anything_else_is_not_replaced(tmp_path, content, write):
    (tmp_path / "a.jsonl").write_text(content)
    with pytest.raises(InputError, match="not replaced"):
        write(tmp_path / "a.jsonl", [example("a")])
    assert (tmp_path / "a.jsonl").read_text() == content


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.jsonl.xz", "a.jsonl.zst", "a.txt"])
def test_what_is_written_is_read_back(tmp_path, name):
    write_examples(tmp_path / name, [example("a")])
    merge_examples(tmp_path / name, [example("b")])
    assert list(read_examples([tmp_path / name])) == [example("a"), example("b")]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.parquet", "."])
def test_a_name_that_could_not_be_read_back_is_refused_before_the_work(tmp_path, name):
    with pytest.raises(InputError, match=r"JSON Lines|plain file"):
        check_examples_output(tmp_path / name)


def test_merging_keeps_earlier_labels_unless_they_are_corrected(tmp_path):
    path, unlabelled = tmp_path / "a.jsonl", replace(example("c"), output={})
    write_examples(path, [example("a"), example("b"), unlabelled, example("d")])
    new = [example("a", "permanent"), example("b", "permanent", origin="correction"), example("c")]
    assert merge_examples(path, new) == 4
    assert list(read_examples([path])) == [example("a"), new[1], example("c"), example("d")]


def test_writers_at_the_same_time_lose_nothing(tmp_path):
    path = tmp_path / "a.jsonl"
    writers = [threading.Thread(target=merge_examples, args=(path, [example(str(n))])) for n in range(8)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert len(list(read_examples([path]))) == 8


def test_a_failure_leaves_the_earlier_output_and_a_link_stays_a_link(tmp_path):
    (tmp_path / "a").write_text("our report 1")
    (tmp_path / "link").symlink_to("a")
    with pytest.raises(ZeroDivisionError), writing(tmp_path / "link", REPORT) as file:
        file.write(b"our report %d" % (1 / 0))
    assert (tmp_path / "a").read_text() == "our report 1"
    with writing(tmp_path / "link", REPORT) as file:
        file.write(b"our report 2")
    assert (tmp_path / "a").read_text() == "our report 2"
