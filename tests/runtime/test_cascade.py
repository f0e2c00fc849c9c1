"""Who answers, on a model whose every tier and exit is set to give a known answer."""

import asyncio
import threading
import time

import numpy as np
import pytest

from random_models import WIDTH, write_model
from victor_edge.decisions import BUILT_IN, RENDERING
from victor_edge.model.encoding import MARKERS
from victor_edge.model.linear import BUCKETS, Linear
from victor_edge.model.manifest import Calibration, Manifest, QuestionEntry, pack

TASK, NECESSITY, TEXT = "TASK_CLASSIFICATION", "TOOL_NECESSITY", "Fix the login bug"
QUESTIONS = BUILT_IN.questions(BUILT_IN[TASK].moment)
LABELS = BUILT_IN[TASK].headline_questions[0].labels
# Each stage favours another label of the task, and more strongly than the stage before it.
LINEAR, FIRST_EXIT, SECOND_EXIT, LAST = LABELS[:4]


def favouring(label, strength):
    return np.float32([strength * (option == label) for question in QUESTIONS for option in question.labels])


@pytest.fixture
def open_model(tmp_path, open_edge):
    def open_with(fields=None, **settings):
        calibration = Calibration(blend=(1, 1), exits={1: (1, 1), 2: (1, 1)})
        entries = {q.name: QuestionEntry(labels=list(q.labels), tokens=[], calibration=calibration) for q in QUESTIONS}
        markers = {name: token for token, name in enumerate(MARKERS, 1)}
        whole = {"markers": markers, "moments": {"request": entries}, "exits": [1, 2], "rendering": RENDERING}
        scales = favouring(LINEAR, 0.1)
        arrays = Linear(np.ones(BUCKETS, np.float16), np.ones((BUCKETS, len(scales)), np.int8), scales).arrays(
            "request"
        )
        for suffix, label, strength in [("@1", FIRST_EXIT, 5), ("@2", SECOND_EXIT, 8), ("", LAST, 12)]:
            arrays[f"request.head{suffix}"] = np.zeros((len(scales), WIDTH), np.float32)
            arrays[f"request.bias{suffix}"] = favouring(label, strength)
        path = write_model(tmp_path / "model.gguf", strings=pack(Manifest(**whole | (fields or {})), arrays))
        return open_edge(model=path, confidence_threshold=0, **settings)

    return open_with


def watch_exits(edge, at_exit=lambda layer: None):
    """Returns the list of the exits that passes have reached."""
    engine, reached = edge._chain._edge._tiers["request"].engine, []
    states_by_exit = engine.states_by_exit

    def watched(ids):
        for layer, states in states_by_exit(ids):
            at_exit(layer)
            reached.append(layer)
            yield layer, states

    engine.states_by_exit = watched
    return reached


@pytest.mark.parametrize(
    ("gates", "label", "exits"),
    [
        ({}, LAST, [1, 2, None]),
        ({1: {TASK: 0.5}}, FIRST_EXIT, [1]),
        ({1: {TASK: 0.99}, 2: {TASK: 0.9}}, SECOND_EXIT, [1, 2]),
    ],
)
def test_a_pass_stops_at_the_first_exit_that_is_sure_enough(open_model, gates, label, exits):
    edge = open_model({"exit_gates": {"accurate": gates}})
    reached = watch_exits(edge)
    result = edge.classify_sync(TASK, TEXT)
    assert (result.output.task_type, result.source, result.error, reached) == (label, "model", None, exits)


def test_a_gate_that_weighs_length_settles_a_long_text_and_reads_on_in_a_short_one(open_model):
    edge = open_model({"exit_gates": {"accurate": {1: {TASK: 0.7}}}, "gates_weigh_length": True})
    assert [edge.classify_sync(TASK, text).output.task_type for text in (TEXT * 20, TEXT)] == [FIRST_EXIT, LAST]


def test_an_answer_does_not_depend_on_what_is_asked_beside_it(open_model):
    edge = open_model({"exit_gates": {"accurate": {1: {TASK: 0.5}}}}, cache_ttl=0)
    reached = watch_exits(edge)
    together = edge.classify_many_sync([TASK, NECESSITY], TEXT)
    assert reached == [1, 2, None]
    assert [result.output for result in together] == [edge.classify_sync(d, TEXT).output for d in (TASK, NECESSITY)]


@pytest.mark.parametrize("settings", [{"effort": "network"}, {"engine": "llama.cpp"}])
def test_the_network_effort_and_llama_cpp_use_only_the_last_layer(open_model, settings):
    gates = {effort: {1: {TASK: 0}} for effort in ("accurate", "network")}
    assert open_model({"exit_gates": gates}, **settings).classify_sync(TASK, TEXT).output.task_type == LAST


def test_a_late_network_leaves_the_linear_answer_marked_and_not_cached(open_model):
    edge = open_model()
    for late in (edge.classify_sync(TASK, TEXT, 0), asyncio.run(edge.classify(TASK, TEXT, 0))):
        assert (late.output.task_type, late.source, late.late, late.line()["late"]) == (LINEAR, "linear", True, True)
        assert late.confidence > 0
    patient = edge.classify_sync(TASK, TEXT)
    assert (patient.output.task_type, patient.source, patient.late) == (LAST, "model", False)


def test_a_pass_that_stalls_leaves_its_last_exits_answer(open_model, monkeypatch):
    edge, release = open_model(), threading.Event()
    monkeypatch.setattr("victor_edge.runtime.embedded.worker._DISTANT_SECONDS", 60)
    watch_exits(edge, lambda layer: layer == 2 and release.wait(60))
    late = edge.classify_sync(TASK, TEXT, 1000)
    release.set()
    assert (late.output.task_type, late.source, late.late) == (FIRST_EXIT, "model", True)


def test_a_pass_on_the_callers_thread_stops_at_the_first_exit_after_the_deadline(open_model):
    edge = open_model()
    reached = watch_exits(edge, lambda layer: time.sleep(0.5))
    assert edge.classify_sync(TASK, TEXT, 400).late
    assert reached in ([], [1])


def test_a_newer_rendering_is_refused(open_model):
    assert "needs a newer victor-edge-model" in open_model({"rendering": RENDERING + 1}).load_error
