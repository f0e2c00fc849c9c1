import math
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from victor_edge.decisions import BUILT_IN
from victor_edge.llm.clients import Token
from victor_edge.llm.probabilities import from_logprobs
from victor_edge.llm.prompt import Prompt


def weigh(decision, *pieces):
    """A piece is a text, or the chances at one place, with the written token first."""
    places = [{piece: 1, "~": 1e-12} if isinstance(piece, str) else piece for piece in pieces]
    tokens = [Token(next(iter(place)), {text: math.log(p) for text, p in place.items()}) for place in places]
    return from_logprobs(Prompt([BUILT_IN[decision]]), tokens)


def test_labels_that_share_a_token_are_told_apart_at_the_next():
    first = {"re": 0.4, "finish": 0.05, "prompt": 0.05, "The": 0.5}
    probabilities = weigh("CONTINUATION_ACTION", '{"action": "', first, {"turn": 0.75, "quest": 0.25}, '_to_user"}')
    expected = {"return_to_user": 0.6, "request_summary": 0.2, "finish": 0.1, "prompt_tool_call": 0.1}
    assert probabilities["action"] == pytest.approx(expected)


def test_a_label_that_only_the_schema_forced_is_not_believed():
    probabilities = weigh("ERROR_CLASSIFICATION", '{"error_type":"', {"permanent": 1e-6, "Sorry": 0.9, "I": 0.01}, '"}')
    assert probabilities["error_type"]["permanent"] == pytest.approx(1 / 3)


def test_a_token_may_hold_the_space_before_its_value():
    probabilities = weigh("TOOL_NECESSITY", '{"requires_tools":', {" true": 0.6, " false": 0.3, "false": 0.1}, "}")
    assert probabilities["requires_tools"] == pytest.approx({"true": 0.6, "false": 0.4})


def test_a_tied_headline_follows_its_field():
    first = {"working": 0.5, "done": 0.3, "st": 0.1, "final": 0.1}
    probabilities = weigh("COMPLETION_DETECTION", '{"phase":"', first, '"}')
    assert probabilities["is_complete"] == pytest.approx({"true": 0.3, "false": 0.7})


def test_tokens_that_do_not_spell_the_answer_give_no_beliefs():
    assert weigh("ERROR_CLASSIFICATION") is None
    assert weigh("ERROR_CLASSIFICATION", '{"error_type":"', "fatal", '"}') is None


@given(st.sets(st.integers(1, 26)))
def test_a_sure_model_is_believed_however_its_answer_is_tokenized(cuts):
    text = '{"action":"request_summary"}'
    edges = [0, *sorted(cuts), len(text)]
    chances = weigh("CONTINUATION_ACTION", *(text[a:b] for a, b in pairwise(edges)))["action"]
    assert chances["request_summary"] == pytest.approx(1) == sum(chances.values())
