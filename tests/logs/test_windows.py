from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from victor_edge.decisions.history import WINDOW, Step, StepsContext
from victor_edge.logs.windows import WHOLE_STEPS, steps_json, windows

TEXTS = st.sampled_from(
    ["ok", *(f"{'the same start ' * 20}{end}" for end in ["a", "b", "c", "d", "e", "at 1", "at 2"])]
)


def last_window(steps):
    text = steps_json(list(windows(steps))[-1])
    context = StepsContext.model_validate_json(text)
    assert context.model_dump_json(exclude_none=True).encode() == text
    return context.steps


@settings(max_examples=40)
@given(st.lists(st.builds(Step, tool=st.just("bash"), arguments=TEXTS, result=TEXTS), min_size=1, max_size=WINDOW + 3))
def test_steps_are_equal_in_a_window_exactly_when_they_were(steps):
    whole, kept = steps[-WINDOW:], last_window(steps)
    assert kept[-WHOLE_STEPS:] == whole[-WHOLE_STEPS:]
    for a, b in combinations(range(len(whole)), 2):
        assert (kept[a].arguments == kept[b].arguments) == (whole[a].arguments == whole[b].arguments)
        assert (kept[a].result == kept[b].result) == (whole[a].result == whole[b].result)


def test_older_steps_add_little_unless_only_a_clock_tells_them_apart():
    steps = [
        Step(text="Next. " * 99, tool="read", arguments={"n": n}, result=f"{'x' * n} word " * 50) for n in range(20)
    ]
    kept = last_window(steps)
    assert len(repr(kept)) < 1.3 * len(repr(steps[-WHOLE_STEPS:]))
    polls = [Step(tool="status", result=f"10:00:{n:02} {'failed ' * 50}") for n in range(20)]
    assert last_window(polls) == polls
