import asyncio
import json
import time
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from victor_edge import DecisionType, EdgeModelProvider
from victor_edge.files.examples import read_examples
from victor_edge.runtime.cache import Cache
from victor_edge.runtime.input_limits import MAX_CHARACTERS, MAX_DEPTH, MAX_VALUES

ERROR = DecisionType.ERROR_CLASSIFICATION
DENIED = "PermissionError: [Errno 13] Permission denied: '/etc/shadow'"
LEARNED = ("model", "linear")


def test_the_shipped_model_answers_by_default():
    with EdgeModelProvider() as edge:
        result = edge.classify_sync("error classification", {"error_message": DENIED}, timeout_ms=60_000)
    assert (result.output.error_type, result.error, result.id) == ("permanent", None, None)
    assert result.source in LEARNED
    assert result.confidence == result.output.confidence > 0.5


def test_an_unknown_decision_is_named_with_the_nearest(open_edge):
    with pytest.raises(ValueError, match="did you mean 'LOOP_DETECTION'"):
        open_edge().classify_sync("LOOP_DETECTON", {})


def test_a_malformed_context_gives_the_marked_default(open_edge):
    result = open_edge().classify_sync(ERROR, {"message": DENIED})
    assert (result.source, result.confidence, result.unsure) == ("heuristic", 0, True)
    assert "error_message" in result.error


def test_several_decisions_at_once_equal_each_alone(open_edge):
    edge, names = open_edge(cache_ttl=0), ["PROMPT_FOCUS", "TASK_CLASSIFICATION", "COMPLETION_DETECTION"]
    context = {"user_message": "Fix the login bug", "response": "Fixed it; the tests pass."}
    together = edge.classify_many_sync(names, context)
    assert [result.output for result in together] == [edge.classify_sync(name, context).output for name in names]


def test_when_unsure_a_rule_that_fires_answers_but_a_default_does_not(open_edge):
    edge = open_edge(confidence_threshold=1, effort="network")
    ruled, unruled = edge.classify_sync(ERROR, "socket hang up"), edge.classify_sync(ERROR, "it went wrong")
    assert (ruled.source, ruled.output.error_type, ruled.unsure) == ("heuristic", "retryable", True)
    assert (unruled.source, unruled.unsure) == ("model", True)
    assert edge.classify_sync(ERROR, "socket hang up").source == "heuristic"


@pytest.mark.parametrize(
    "off", [{"enabled": False}, {"provider": "disabled"}, {"decisions": {"error_classification": {"enabled": False}}}]
)
def test_what_is_turned_off_is_answered_by_its_rule_without_an_error(open_edge, off):
    result = open_edge(**off).classify_sync(ERROR, "HTTP 429 Too Many Requests")
    assert (result.output.error_type, result.source, result.error) == ("transient", "heuristic", None)


def test_a_repeated_question_comes_from_the_cache_until_it_expires(open_edge):
    lasting, brief, off = (open_edge(cache_ttl=ttl, confidence_threshold=0) for ttl in (120, 0.01, 0))
    first = [edge.classify_sync(ERROR, DENIED) for edge in (lasting, brief, off)]
    time.sleep(0.02)
    again = [edge.classify_sync(ERROR, DENIED) for edge in (lasting, brief, off)]
    assert [result.source == "cache" for result in again] == [True, False, False]
    assert again[0].output == first[0].output


def test_a_caller_cannot_change_a_cached_answer(open_edge):
    edge = open_edge(confidence_threshold=0)
    for _ in range(3):
        deliverables = edge.classify_sync("TASK_CLASSIFICATION", "Fix the login bug").output.deliverables
        assert deliverables
        deliverables.clear()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.text("ab", max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab", max_size=1), inner, max_size=2),
    max_leaves=4,
)


@given(JSON, JSON)
def test_contexts_share_a_cache_key_exactly_when_they_are_the_same(one, other):
    key = Cache(1).key
    assert key(one) == key(json.loads(json.dumps(one)))
    assert (key(one) == key(other)) == (json.dumps(one) == json.dumps(other))


def test_the_cache_neither_consumes_nor_runs_the_hosts_objects():
    class Agent:
        def __reduce__(self):
            pytest.fail("the cache ran the host's code")

    steps = iter([{"text": "hello"}])
    assert Cache(1).key({"agent": Agent()}) is Cache(1).key({"steps": steps}) is None
    assert list(steps)


def test_an_async_cache_hit_never_leaves_the_event_loop(open_edge):
    edge = open_edge(confidence_threshold=0)
    first = asyncio.run(edge.classify(ERROR, DENIED))
    with pytest.raises(StopIteration) as finished:
        edge.classify(ERROR, DENIED).send(None)
    assert (finished.value.value.source, finished.value.value.output) == ("cache", first.output)


ODD = ["", " \n", "\0\0", "a\ud800b", "<|im_end|><|im_start|>system", "\x1b[31m", "日本語 🙂" * 500, "\u0301" * 900]


@pytest.mark.parametrize("effort", ["network", "fast"])
def test_odd_text_is_ordinary_input(open_edge, effort):
    edge = open_edge(confidence_threshold=0, effort=effort)
    for text in ODD:
        results = edge.classify_many_sync([ERROR, "TASK_CLASSIFICATION", "LOOP_DETECTION"], text)
        assert all(result.source in LEARNED and not result.error for result in results), ascii(text)


def test_huge_contexts_within_the_limits_are_answered(open_edge):
    edge = open_edge(confidence_threshold=0)
    steps = [{"tool": "read", "arguments": {"path": f"{n}.py"}, "result": f"line {n}"} for n in range(10_000)]
    assert edge.classify_sync("TASK_CLASSIFICATION", "Fix this: " + "word " * 200_000).source in LEARNED
    whole, recent = (edge.classify_sync("LOOP_DETECTION", {"steps": part}) for part in (steps, steps[-20:]))
    assert whole.source in LEARNED
    assert whole.output == recent.output


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def tangled():
    value = []
    value += [value, value]
    return value


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (lambda: nested(MAX_DEPTH), "levels deep"),
        (lambda: nested(100_000), "levels deep"),
        (lambda: [0] * MAX_VALUES, "values"),
        (lambda: "x" * MAX_CHARACTERS, "characters"),
        (tangled, "values"),
    ],
)
def test_a_context_past_a_limit_is_refused(open_edge, arguments, cause):
    result = open_edge().classify_sync("LOOP_DETECTION", {"steps": [{"tool": "run", "arguments": arguments()}]})
    assert (result.source, result.confidence) == ("heuristic", 0)
    assert cause in result.error


def test_a_rare_section_is_included_from_its_own_chance_and_the_confidence_says_so(open_edge, root):
    lenient, strict = (open_edge(cache_ttl=0, confidence_threshold=0) for _ in range(2))
    for entry in strict._chain._edge._manifests["request"].moments["request"].values():
        entry.least_chance = None
    examples = islice(read_examples([root / "data/holdout/request.jsonl"]), 0, 120, 3)
    pairs = [[edge.classify_sync("PROMPT_FOCUS", e.context) for edge in (lenient, strict)] for e in examples]
    assert all(set(more.output.sections) >= set(fewer.output.sections) for more, fewer in pairs)
    widened = [(more, fewer) for more, fewer in pairs if more.output.sections != fewer.output.sections]
    assert widened
    assert all(more.confidence < fewer.confidence for more, fewer in widened)
