import pytest
from hypothesis import given
from hypothesis import strategies as st

from victor_edge.decisions import BUILT_IN, DecisionType
from victor_edge.decisions.text import passage

LEARNED = [decision for decision in BUILT_IN if decision.learned]


@st.composite
def beliefs_about(draw, decision):
    odds = {q.name: {label: draw(st.floats(0.01, 1)) for label in q.labels} for q in decision.questions}
    return {name: {label: x / sum(found.values()) for label, x in found.items()} for name, found in odds.items()}


def test_the_enum_names_every_decision():
    assert {decision.name for decision in BUILT_IN} == set(DecisionType)


@pytest.mark.parametrize("decision", LEARNED, ids=lambda decision: decision.name)
@given(st.data())
def test_any_beliefs_give_a_whole_and_consistent_answer(decision, data):
    output = decision.read(data.draw(beliefs_about(decision))).model_dump()
    assert decision.labels(output).keys() == {question.name for question in decision.questions}
    assert 0 < output["confidence"] <= 1
    assert output.get("is_complete", False) == (output.get("phase") == "done")
    assert output.get("is_loop", False) == (output.get("loop_type", "none") != "none")
    assert output.get("tools_guidance", False) == ("tool_guidance" in output.get("sections", []))
    assert output.get("deliverables") != []


@pytest.mark.parametrize(
    ("output", "labels"),
    [
        ({"phase": "Stuck"}, {"phase": "stuck", "is_complete": "false"}),
        ({"is_complete": "YES"}, {"phase": "done", "is_complete": "true"}),
        ({"is_complete": False, "confidence": 0.9}, {"is_complete": "false"}),
    ],
)
def test_a_partial_output_teaches_only_what_follows_from_it(output, labels):
    assert BUILT_IN["completion_detection"].labels(output) == labels


def test_a_contradiction_or_misspelling_is_named():
    with pytest.raises(ValueError, match="is_loop contradicts loop_type"):
        BUILT_IN["LOOP_DETECTION"].labels({"is_loop": True, "loop_type": "none"})
    with pytest.raises(ValueError, match="did you mean 'grounding'"):
        BUILT_IN["PROMPT_FOCUS"].labels({"sections": ["grownding"]})


def test_a_passage_keeps_both_ends_and_drops_noise():
    text = "\x1b[31m**Start**\x00 /usr/lib/python/os.py https://example.com/a " + "filler " * 100_000 + "503 END"
    kept = passage("error", text, head=20, tail=20).text
    assert kept.startswith("start /os.py url filler")
    assert kept.endswith("503 end")
    assert len(kept) < 400


@pytest.mark.parametrize(
    ("name", "context", "headline"),
    [
        ("ERROR_CLASSIFICATION", "429 Too Many Requests: insufficient_quota", "permanent"),
        ("ERROR_CLASSIFICATION", "read ECONNRESET", "retryable"),
        ("TASK_CLASSIFICATION", "Please rename foo to bar", "edit"),
        ("INTENT_CLASSIFICATION", "That failed. Let me check the logs:", "continuation"),
        ("QUESTION_CLASSIFICATION", "Done. Want me to push it?", "continuation"),
        ("LOOP_DETECTION", {"steps": [{"tool": "run", "result": "no", "is_error": True}] * 3}, True),
        ("STAGE_TRANSITION", {"steps": [{"tool": "Read"}]}, "reading"),
    ],
)
def test_rules_guess_without_claiming_confidence(name, context, headline):
    decision = BUILT_IN[name]
    guess = decision.guess(decision.moment.parse(context))
    assert (getattr(guess, decision.headline), guess.confidence) == (headline, 0)
