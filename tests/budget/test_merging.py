import pytest

from victor_edge.budget import Outcome, merge_outcomes, read_outcomes, write_outcomes
from victor_edge.files import InputError

RECORDED = [Outcome(5, True, agent="host")] * 3


@pytest.fixture(params=["runs.jsonl", "runs.csv"])
def path(request, tmp_path):
    write_outcomes(tmp_path / request.param, RECORDED)
    return tmp_path / request.param


def test_recorded_runs_stay_and_none_is_added_twice(path):
    found = [Outcome(2, None, task="=1"), Outcome(2, None, task="=1")]
    assert [merge_outcomes(path, found), merge_outcomes(path, found), merge_outcomes(path, [])] == [2, 0, 0]
    assert list(read_outcomes(path))[:3] == RECORDED


def test_runs_that_look_alike_are_told_apart_by_their_ids(path):
    assert [merge_outcomes(path, [(id, Outcome(2, True))]) for id in "aba"] == [1, 1, 0]


def test_a_run_that_went_on_is_updated_and_its_verdict_is_not_undone(path):
    for outcome in [Outcome(2, None), Outcome(7, True), Outcome(2, None), Outcome(7, False)]:
        merge_outcomes(path, [("a", outcome)])
    assert list(read_outcomes(path)) == [*RECORDED, Outcome(7, True)]


@pytest.mark.parametrize(("name", "text"), [("a.jsonl", "my notes\n"), ("a.csv", "calls;success;cost\n1;yes;2\n")])
def test_a_file_that_cannot_take_runs_is_refused_before_any_is_drawn(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="name a new file"):
        merge_outcomes(tmp_path / name, map(pytest.fail, ["drawn"]))
    assert (tmp_path / name).read_text() == text
