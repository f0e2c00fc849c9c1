import pytest
from hypothesis import given
from hypothesis import strategies as st

from victor_edge.decisions import first_rendering
from victor_edge.decisions.steps import STEPS


def tally(*steps):
    return STEPS.render(STEPS.parse({"steps": steps}))[-1].text


def test_a_repeat_shows_through_changing_clocks_ids_and_key_order():
    first = {
        "tool": "get",
        "arguments": {"a": "x", "b": "y"},
        "result": "denied at 10:00:01 after 3 ms, request 9f3ab2c1",
    }
    again = {
        "tool": "get",
        "arguments": {"b": "y", "a": "x"},
        "result": "denied at 10:00:09 after 8 ms, request 77e0d1aa",
    }
    assert "repeat two" in tally(first, again, first)


def test_paging_is_no_repeat():
    assert "repeat" not in tally(*({"tool": "read", "arguments": {"offset": n}, "result": "ok"} for n in (0, 50, 100)))


def call(tool, result, **arguments):
    return {"tool": tool, "arguments": arguments, "result": result}


@pytest.mark.parametrize("ids", [["9f3ab2c1", "77e0d1aa", "c41b09ef"], ["2026-03-01", "2026-03-02", "2026-03-03"]])
def test_ids_and_dates_in_arguments_tell_calls_apart(ids):
    assert "repeat" not in tally(*(call("delete", "ok", id=id) for id in ids))


def test_a_write_that_repeats_shows_through_its_new_id_and_key():
    writes = [call("create", f"Created #{n}", title="Crash", idempotency_key=f"k{n}") for n in (41, 42, 43)]
    assert "number two" in tally(*writes)


def test_a_result_that_stays_shows_though_it_echoes_the_reworded_call():
    assert "other two" in tally(*(call("find", f"Nothing for {q}", q=q) for q in ("tax rate", "levy", "duty table")))


def test_a_rewording_is_told_from_the_next_item_of_a_batch():
    reworded = tally(*(call("find", "[]", q=q) for q in ("refund policy", "policy on refunds", "refunds")))
    batch = tally(*(call("find", "[]", order_id=n) for n in (71, 72, 73)))
    assert "similar two" in reworded and reworded.endswith("change q")
    assert "next two" in batch and batch.endswith("change order id")


def test_different_ways_to_say_that_nothing_was_found_are_one_result():
    found = tally(call("find", "No results.", q="levy"), call("find", "[]", q="duty"), call("find", "0 hits", q="toll"))
    assert "other two" in found and "nothing three" in found


def test_filler_is_counted_but_not_an_echo_that_does_something():
    assert "idle three" in tally(*(call("bash", "", command=line) for line in ("echo 'working'", "true", "pwd")))
    for line in ("echo 'dist' >> .gitignore", 'echo "$HOME"', "echo y | make", "print(len(rows))"):
        assert "idle" not in tally(call("bash", "", command=line))


@given(st.integers(2, 5), st.integers(2, 4))
def test_a_cycle_of_up_to_five_calls_is_named(length, rounds):
    steps = [call(f"tool{n}", word) for n, word in enumerate(["ash", "beech", "cedar", "elm", "fir"][:length])]
    assert f"circle {length} times" in tally(call("start", "go"), *steps * rounds)


def test_a_status_that_is_alive_and_the_wait_for_it_are_named():
    pause = call("sleep", "", seconds=5)
    assert {"live", "wait"} <= set(tally(*[call("status", "queued"), pause] * 3).split())
    assert "live" not in tally(*[call("status", "no longer running"), pause] * 3)


@pytest.mark.parametrize(
    "step",
    [
        {"name": "ls", "args": {}, "output": "a"},
        {"tool": "ls", "output": "a"},
        {"role": "assistant", "content": "hi"},
        {"tool": "ls", "resullt": "a"},
        {"what": "ls"},
    ],
)
def test_a_step_of_another_shape_is_refused(step):
    with pytest.raises(ValueError, match=r"a step has the keys|misspelt"):
        STEPS.parse({"steps": [step]})


def test_a_step_may_have_further_keys_and_another_letter_case():
    assert STEPS.parse({"steps": [{"Tool": "ls", "timestamp": 5}]}).steps[0].tool == "ls"


def test_the_first_rendering_still_reads_six_steps_as_before():
    context = STEPS.parse({"steps": [call("get", "no", id="9f3ab2c1")] * 20})
    assert [passage.text for passage in first_rendering.render(STEPS, context)] == [
        "new get 0",
        *["again same get 0"] * 4,
        "",
        "get 0",
        "again same no",
        "repeat many like many cycle many result many",
    ]
