import pytest

from victor_edge.decisions import BUILT_IN
from victor_edge.stages import scoring
from victor_edge.stages.evaluation import Evaluation
from victor_edge.stages.recipe import Thresholds
from victor_edge.stages.scoring import Mark
from victor_edge.stages.verdict import judge

LOOP, TOOLS = "LOOP_DETECTION", "TOOL_NECESSITY"


def marks(name, accuracy, groups):
    """Of 400 examples, dealt out among the groups."""
    return [
        Mark(BUILT_IN[name], n % 2 == 0, (n % 2 == 0) == (n < 400 * accuracy), 0.9, f"chat{n % groups}")
        for n in range(400)
    ]


def evaluation(accuracies, groups=20, **fields):
    """`accuracies` has each decision's before and after. Before is None where the other model lacks it."""
    after = {name: marks(name, new, groups) for name, (_, new) in accuracies.items()}
    before = {name: marks(name, old, groups) for name, (old, _) in accuracies.items() if old}
    figures = dict.fromkeys(["fallback", "linear", "ece", "p50_ms", "p95_ms", "size_mb"], 0)
    return Evaluation(
        mean=scoring.mean_score(mark for found in after.values() for mark in found),
        decisions={name: scoring.score_decision(found) for name, found in after.items()},
        changes=scoring.changes(*([mark for name in before for mark in side[name]] for side in (before, after))),
        **{"reliability": [], "latency": {}} | figures | fields,
    )


SAME = evaluation({LOOP: (0.9, 0.9), TOOLS: (0.9, 0.9)})
GAIN = evaluation({LOOP: (0.8, 0.9), TOOLS: (0.8, 0.9)})
TRADE = evaluation({LOOP: (0.9, 0.8), TOOLS: (0.7, 0.95)})


@pytest.mark.parametrize(
    ("kept", "own", "word", "reason"),
    [
        (SAME, GAIN, "better", "On 20 held-out conversations of yours, mean score went from 0.800 to 0.900"),
        (SAME, evaluation({LOOP: (0.9, 0.9025)}), "cannot tell", "may be luck"),
        (SAME, evaluation({LOOP: (0.8, 0.9)}, groups=3), "cannot tell", "it takes 5"),
        (GAIN, None, "cannot tell", "None of your conversations is held out"),
        (SAME, TRADE, "worse", "LOOP_DETECTION went from 0.900 to 0.800"),
        (TRADE, GAIN, "worse", "On the recipe's holdout, LOOP_DETECTION went"),
        (evaluation({LOOP: (0.9, 0.875)}), GAIN, "worse", "mean score went from 0.900 to 0.875"),
        (SAME, evaluation({LOOP: (0.9, 0.8), TOOLS: (0.9, 0.7)}), "worse", "and 2 decisions fell too."),
        (SAME, evaluation({LOOP: (None, 0.9)}), "better", "It has learned LOOP_DETECTION"),
        (SAME, evaluation({LOOP: (None, 0.52)}), "cannot tell", "no better than a constant"),
    ],
)
def test_the_verdict_and_its_reason(kept, own, word, reason):
    verdict = judge(kept, own, Thresholds())
    assert verdict.word == word
    assert reason in verdict.reason


def test_a_corrected_decision_may_depart_from_the_recipes_labels_but_not_collapse():
    departed, collapsed = (evaluation({LOOP: (0.9, after), TOOLS: (0.9, 0.9)}) for after in (0.8, 0.5))
    assert judge(departed, None, Thresholds(), corrected=[LOOP]).word == "cannot tell"
    assert judge(collapsed, None, Thresholds(), corrected=[LOOP]).word == "worse"


def test_a_score_against_a_teacher_is_called_agreement():
    own = evaluation({LOOP: (0.8, 0.9)}, teachers=["openai:large"])
    assert "mean agreement with openai:large" in judge(SAME, own, Thresholds()).reason
    assert "agreement with a teacher, not accuracy" in own.table()


def test_means_are_compared_over_the_decisions_that_both_models_know():
    rows = evaluation({LOOP: (0.9, 0.9), TOOLS: (None, 0.5)}).table().splitlines()
    overall, compared = (row.replace(" ", "").split("|")[1:-1] for row in rows if row.startswith("| Mean"))
    assert overall == ["Mean", "", "0.700", ""]
    assert compared[2:] == ["0.900", "", "0.900", "+0.000(+0.000to+0.000)"]


def test_a_rare_label_has_no_recall_threshold_but_a_kind_of_case_has_its_own():
    rare = [Mark(BUILT_IN[LOOP], True, False, 0.9), *[Mark(BUILT_IN[LOOP], False, False, 0.9)] * 20]
    found = evaluation(
        {LOOP: (0.9, 0.9)}, sources={"polling": {"examples": 30, "score": 0.4}, "waits": {"examples": 30, "score": 1}}
    ).model_copy(update={"decisions": {LOOP: scoring.score_decision(rare)}})
    misses = found.misses(Thresholds(recall=0.7, each_source=0.5, source_mean=0.6))
    assert list(misses) == ["source polling is 0.400, under 0.5"]
