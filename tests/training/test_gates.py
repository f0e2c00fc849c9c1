import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.text import Passage
from victor_edge.model.gating import weighed_confidence
from victor_edge.model.manifest import Manifest, QuestionEntry
from victor_edge.training.calibration import RowLogits
from victor_edge.training.gates import fit_gates, stages_of
from victor_edge.training.rows import Row

ERROR, LOOP = BUILT_IN["ERROR_CLASSIFICATION"], BUILT_IN["LOOP_DETECTION"]
[QUESTION] = ERROR.questions
MANIFEST = Manifest(markers={}, moments={"error": {QUESTION.name: QuestionEntry(labels=QUESTION.labels, tokens=[])}})


def rows(count, linear, network):
    row = Row(ERROR.moment, [Passage("error", "x" * 270, 44, 44)], {QUESTION.name: {QUESTION.labels[0]: 1.0}})
    return [RowLogits(row, np.float32(linear), np.float32(network), {})] * count


def linear_gate(validation, loss):
    return fit_gates(stages_of(MANIFEST, 4, [ERROR], validation), loss).get(ERROR.name, {}).get(0)


def test_the_linear_tier_settles_only_where_the_network_agrees_unless_a_loss_is_allowed():
    agreeing, overruled = rows(30, [6, 0, 0], [9, 0, 0]), rows(3, [0, 2, 0], [9, 0, 0])
    assert linear_gate(agreeing + overruled, loss=0.001) == pytest.approx(0.95)
    assert linear_gate(agreeing + overruled, loss=0.2) == pytest.approx(0.787, abs=0.001)
    assert linear_gate(overruled * 10, loss=0.001) is None


def test_a_decision_with_few_rows_gets_no_gate():
    assert linear_gate(rows(5, [6, 0, 0], [9, 0, 0]), loss=0.2) is None


@given(st.floats(0.51, 1), st.integers(30, 2000))
def test_no_confidence_lets_an_early_stage_raise_an_alarm(sure, length):
    assert weighed_confidence(LOOP, {"is_loop": {"true": sure, "false": 1 - sure}}, length) == 0


def test_certainty_about_a_short_text_counts_for_less_than_doubt_about_a_long_one():
    def weighed(sure, length):
        return weighed_confidence(LOOP, {"is_loop": {"false": sure, "true": 1 - sure}}, length)

    assert 0 < weighed(1.0, 80) < weighed(0.8, 400)
