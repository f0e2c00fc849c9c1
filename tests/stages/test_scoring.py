import pytest

from victor_edge.decisions import BUILT_IN
from victor_edge.stages import scoring
from victor_edge.stages.scoring import Mark

LOOP, FOCUS = BUILT_IN["LOOP_DETECTION"], BUILT_IN["PROMPT_FOCUS"]
LOOPS = [
    Mark(LOOP, wanted, given, 0.9) for wanted, given in [(True, True), (True, False), (False, False), (False, False)]
]
SETS = [Mark(FOCUS, ["grounding", "completion"], ["grounding"], 0.5), Mark(FOCUS, [], ["completion"], 0.5)]


def test_scores_match_a_worked_example():
    loops = scoring.score_decision(LOOPS)
    assert (loops.score, loops.labels["true"].recall, loops.labels["false"].f1) == (0.75, 0.5, 0.8)
    assert loops.confusion == {"true": {"true": 1, "false": 1}, "false": {"false": 2}}
    assert scoring.score(SETS) == 0.5
    assert scoring.mean_score(LOOPS + SETS) == 0.625
    assert scoring.calibration_error(scoring.reliability(LOOPS + SETS)) == pytest.approx(0.15)


def test_a_change_is_significant_only_with_enough_examples():
    mended = [mark._replace(given=mark.wanted) for mark in LOOPS]
    few, many = (scoring.changes(LOOPS * n, mended * n)["mean"] for n in (1, 50))
    assert (few.before, few.change, few.low) == (0.75, 0.25, 0)
    assert 0.15 < many.low < 0.25 < many.high < 0.35
