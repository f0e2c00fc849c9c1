from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from victor_edge.budget import Outcome, append_outcome, read_outcomes, write_outcomes
from victor_edge.budget.outcomes import count_outcomes
from victor_edge.files import InputError

names = st.sampled_from(["", "fix", 'say "task": "x"', "a,b\nc", "back\\slash", "größe"])
outcomes = st.builds(Outcome, st.integers(0, 99), st.none() | st.booleans(), st.booleans(), names, names, names)


@given(st.lists(outcomes), st.sampled_from(["runs.jsonl", "runs.csv", "runs.tsv"]))
def test_what_is_written_is_read_and_counted(tmp_path_factory, runs, name):
    path = tmp_path_factory.getbasetemp() / name
    write_outcomes(path, runs)
    assert list(read_outcomes(path)) == runs
    assert count_outcomes(path) == Counter(run._replace(task="") for run in runs)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", '\ufeff{"Calls": 7.0, "Success": "no", "Hit limit": 1, "cost": 2, "format_version": 1.0}\r\n\r\n'),
        ("a.csv", "\ufeffMy runs\r\n\r\nCalls;Success;Hit limit\r\n7;FALSE;yes\r\n;;\r\n"),
        ("a.csv", "task,calls,success,hit_limit\nfix,7E+00,false,true\nTotal,7,,\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert count_outcomes(tmp_path / name) == {Outcome(7, False, True): 1}


@pytest.mark.parametrize(
    ("name", "row", "cause"),
    [
        ("a.jsonl", '{"calls": -1, "success": true}', "calls must be a whole number"),
        ("a.jsonl", '{"calls": true, "success": true}', "calls must be a whole number"),
        ("a.jsonl", '{"calls": 1, "success": "maybe"}', "success must be true or false"),
        ("a.jsonl", '{"calls": 1}', "no key 'success'"),
        ("a.jsonl", '{"calls": 1, "success": false, "hit_limt": true}', "is 'hit_limt' misspelt"),
        ("a.jsonl", '{"calls": 1, "success": true, "format_version": 2}', "needs a newer"),
        ("a.jsonl", '{"calls": 1, "task": "cut', "not JSON"),
        ("a.csv", "1.000,true", "calls must be a whole number"),
        ("a.csv", "1,true,extra", "more cells than columns"),
    ],
)
def test_a_bad_row_is_named(tmp_path, name, row, cause):
    first = "calls,success" if name.endswith("csv") else '{"calls": 1, "success": true}'
    (tmp_path / name).write_text(f"{first}\n{row}\n")
    with pytest.raises(InputError, match=f"{name}:2: .*{cause}"):
        count_outcomes(tmp_path / name)


def test_appending_survives_a_missing_line_end(tmp_path):
    path = tmp_path / "new" / "runs.jsonl"
    append_outcome(path, Outcome(1, True))
    path.write_bytes(path.read_bytes().rstrip())
    append_outcome(path, Outcome(2, None))
    assert list(read_outcomes(path)) == [Outcome(1, True), Outcome(2, None)]


def test_a_formula_stays_text_in_a_table(tmp_path):
    write_outcomes(tmp_path / "runs.csv", [Outcome(1, True, task="=1+1")])
    assert ",'=1+1," in (tmp_path / "runs.csv").read_text()


@pytest.mark.parametrize("column", ["time_limit", "limit", "rate_limit", "hit_rate", "cost_limit", "step_limit"])
def test_other_columns_are_not_taken_for_a_misspelling(tmp_path, column):
    (tmp_path / "a.txt").write_text(f"calls\tsuccess\t{column}\n3\tWAHR\t100\n")
    assert list(read_outcomes(tmp_path / "a.txt")) == [Outcome(3, True)]


def test_a_torn_line_spoils_neither_reading_nor_the_next_run(tmp_path):
    path = tmp_path / "runs.jsonl"
    path.write_text('{"calls": 1, "success": true}\n{"task": "x", "calls": 2, "succ')
    assert list(read_outcomes(path)) == [Outcome(1, True)]
    append_outcome(path, Outcome(3, False))
    assert list(read_outcomes(path)) == [Outcome(1, True), Outcome(3, False)]


def test_a_run_that_could_not_be_read_back_is_not_added(tmp_path):
    with pytest.raises(ValueError, match="whole number"):
        append_outcome(tmp_path / "runs.jsonl", Outcome(-1, True))
