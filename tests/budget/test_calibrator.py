import random
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from victor_edge.budget import BudgetCalibrator, BudgetSettings, BudgetSignals, Outcome, ToolSignal, read_outcomes
from victor_edge.budget.replay import by_agent, enforced, replay

runs = st.dictionaries(st.builds(Outcome, st.integers(0, 200), st.booleans(), st.booleans()), st.integers(1, 60))
tools = st.lists(st.builds(ToolSignal, st.just("read"), st.floats(0, 1), st.integers(0, 200)), max_size=4).map(tuple)
signals = st.builds(BudgetSignals, runs, st.integers(40, 200), st.integers(0, 40), tools=tools)
shares = st.floats(0.5, 0.99)
baselines = st.integers(1, 3000)


def recommend(history, task_type=None, **settings):
    evidence = history if isinstance(history, BudgetSignals) else BudgetSignals.of(history)
    return BudgetCalibrator(BudgetSettings(**settings)).recommend(evidence, task_type=task_type)


def budget(history, **settings):
    return recommend(history, **settings).recommended_tool_call_budget


def successes(calls, **columns):
    return [Outcome(count, True, **columns) for count in calls]


def cut(history, limit):
    return [Outcome(limit, False, True) if run.calls > limit else run for run in history]


def test_the_budget_is_the_conformal_quantile_of_successes():
    found = recommend([*successes(range(1, 100)), Outcome(900, False), Outcome(800, None)])
    assert (found.recommended_tool_call_budget, found.confidence, found.basis) == (95, 0.916, "runs")


def test_nineteen_successes_are_the_fewest_that_promise_95_percent():
    failures = [Outcome(5, False)] * 80
    assert budget(successes(range(1, 20)) + failures) == 19
    found = recommend(successes(range(1, 19)) + failures)
    assert (found.recommended_tool_call_budget, found.confidence) == (2000, 0)


@given(st.lists(st.integers(1, 300), min_size=21, max_size=50), st.floats(0.5, 0.95))
def test_a_success_that_is_left_out_fits_as_often_as_promised(calls, keep):
    fits = [count <= budget(successes(calls[:n] + calls[n + 1 :]), keep=keep) for n, count in enumerate(calls)]
    assert mean(fits) >= keep - 1e-9


@given(signals, baselines, st.integers(1, 100), st.integers(0, 100))
def test_a_recommendation_stays_in_bounds_or_is_the_baseline(evidence, baseline, low, width):
    found = recommend(evidence, tool_call_budget=baseline, min_budget=low, max_budget=low + width)
    assert 0 <= found.confidence <= 1
    if found.basis == "cold":
        assert (found.recommended_tool_call_budget, found.confidence) == (baseline, 0)
    else:
        assert low <= found.recommended_tool_call_budget <= low + width


@given(runs, shares, shares, baselines)
def test_keeping_more_never_lowers_the_budget(counts, one, other, baseline):
    less, more = (recommend(BudgetSignals(counts), keep=k, tool_call_budget=baseline) for k in sorted([one, other]))
    assert more.basis == "cold" or less.recommended_tool_call_budget <= more.recommended_tool_call_budget


@given(runs)
def test_more_runs_never_lower_the_confidence(counts):
    doubled = {run: 2 * count for run, count in counts.items()}
    assert recommend(BudgetSignals(doubled)).confidence >= recommend(BudgetSignals(counts)).confidence


@given(st.integers(0, 99), tools, baselines)
def test_more_failures_or_poorer_tools_never_raise_the_budget(failed, known, baseline):
    def given_these(failed, known):
        return budget(BudgetSignals(sessions=100, failed_sessions=failed, tools=known), tool_call_budget=baseline)

    poorer = tuple(tool._replace(q_value=tool.q_value * 0.8) for tool in known)
    assert max(given_these(failed + 1, known), given_these(failed, poorer)) <= given_these(failed, known)


@pytest.mark.parametrize(("failed", "q_value", "expected"), [(90, 0.6, 60), (10, 0.6, 140), (50, 0.9, 125)])
def test_aggregates_tighten_relax_and_give_headroom(failed, q_value, expected):
    evidence = BudgetSignals(sessions=100, failed_sessions=failed, tools=(ToolSignal("read", q_value, 40),))
    found = recommend(evidence, tool_call_budget=100)
    assert (found.recommended_tool_call_budget, found.confidence) == (expected, 0.865)


@pytest.mark.parametrize("limit", [3, 20, 40])
@pytest.mark.parametrize("remembers", [True, False])
def test_a_tight_limit_grows_and_settles(limit, remembers):
    chance = random.Random(0)
    truth = [Outcome(round(chance.lognormvariate(3.5, 0.5)), chance.random() < 0.7) for _ in range(500)]
    budgets, history = [limit], []
    for _ in range(10):
        history = (history if remembers else []) + cut(truth, budgets[-1])
        budgets.append(budget(history, tool_call_budget=limit))
    assert budgets[1] > limit
    assert budgets[-3:] == pytest.approx([budget(truth)] * 3, rel=0.15)


def test_one_long_failure_or_an_overrun_does_not_hide_a_tight_limit():
    stopped = [Outcome(20 + n % 3, False, True) for n in range(60)]
    assert budget([*successes([5] * 50), *stopped, Outcome(90, False)], tool_call_budget=20) > 20


def test_runs_that_loop_far_past_every_success_do_not_raise_the_budget():
    assert budget(successes([8] * 70) + [Outcome(100, False, True)] * 30) == 8


def test_a_task_type_never_gets_the_budget_of_another():
    history = successes([4] * 60, task_type="simple") + successes([90] * 60, task_type="Complex")
    history += successes([300] * 3, task_type="analysis")
    assert [budget(history, task_type=name) for name in ("simple", "complex", "analysis")] == [4, 90, 2000]
    assert list(BudgetCalibrator().by_task_type(BudgetSignals.of(history))) == ["complex", "simple"]
    assert budget(history + successes([30] * 60), task_type="medium") == 30


def test_the_promise_holds_on_real_runs(shared):
    agents = by_agent(read_outcomes(shared / "budget" / "outcomes.jsonl"))
    scores = [replay(history, {"ours": enforced(BudgetCalibrator())})["ours"] for history in agents.values()]
    assert min(score.successes_kept for score in scores) >= 0.95
    assert mean(score.calls_saved for score in scores) >= 0.06
    assert budget(cut(agents["mini-swe"], 20), tool_call_budget=20) > 20
