import json
import os
import stat
import threading

import pytest
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st

from victor_edge.decision_log.records import host_agrees, log_examples, read_records

ERROR = "ERROR_CLASSIFICATION"
KEY = "sk-" + "Ab1" * 12


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs" / "log.jsonl"


@pytest.fixture
def edge(open_edge, log):
    """Rules answer, so that the answers are known."""
    return open_edge(log=log, provider="disabled")


def records(log):
    return [record for _, record in read_records(log, lambda number, why: pytest.fail(f"line {number}: {why}"))]


def test_each_decision_is_logged_under_its_id_for_the_owner_alone(open_edge, log):
    with open_edge(log=log, confidence_threshold=0) as edge:
        results = [edge.classify_sync(ERROR, "KeyError: 'user'") for _ in range(2)]
    assert [(r["id"], r["source"], r["input"], r["answer"]["error_type"]) for r in records(log)] == [
        (r.id, r.source, {"error_message": "KeyError: 'user'"}, r.output.error_type) for r in results
    ]
    assert results[0].id != results[1].id
    assert results[1].source == "cache"
    assert (stat.S_IMODE(log.stat().st_mode), stat.S_IMODE(log.parent.stat().st_mode)) == (0o600, 0o700)


def test_secrets_stay_out_even_where_a_long_text_is_cut(edge, log):
    step = {"tool": "run", "arguments": {"password": "hunter2"}, "result": "mail ann@example.com from /home/ann/a"}
    edge.shadow("LOOP_DETECTION", {"steps": [step], "conversation_id": "ann@example.com"}, KEY)
    for start in (985, 7985):
        edge.classify_sync(ERROR, "x" * start + f" {KEY} " + "y" * 1_000_000)
    edge.flush()
    assert len(records(log)) == 3
    assert log.stat().st_size < 10_000
    assert not [secret for secret in ("hunter2", "ann@", "/ann", "Ab1") if secret in log.read_text()]


def test_the_context_is_logged_as_it_was_when_asked(edge, log):
    arguments = {"path": "a.py", "odd": b"\xff", "text": "\ud800"}
    edge.classify_sync("LOOP_DETECTION", {"steps": [{"tool": "read", "arguments": arguments}]})
    arguments["path"] = "b.py"
    edge.flush()
    assert records(log)[0]["input"]["steps"][0]["arguments"]["path"] == "a.py"


def test_our_own_answers_and_a_hosts_are_never_outputs(edge, log):
    host_answer = {"error_type": "Permanent"}
    assert edge.shadow(ERROR, "broken pipe", host_answer) is host_answer
    edge.shadow(ERROR, "broken pipe", "retryable")
    edge.shadow(ERROR, "broken pipe", object())
    edge.classify_sync(ERROR, "broken pipe")
    edge.flush()
    assert [host_agrees(record) for record in records(log)] == [False, True, None, None]
    assert [(example.output, example.origin) for example in log_examples(log)] == [({}, None)] * 4


def test_the_last_correction_becomes_an_example_with_the_rejected_answer(edge, log):
    result = edge.classify_sync(ERROR, "broken pipe")
    edge.correct(result.id, "transient")
    edge.correct(result.id, error_type="Permanent")
    (example,) = log_examples(log)
    assert (example.context.error_message, example.origin) == ("broken pipe", "correction")
    assert (example.output, example.rejected) == ({"error_type": "permanent"}, {"error_type": "retryable"})


def test_a_correction_that_agrees_rejects_nothing_and_teaches_only_its_fields(edge, log):
    edge.correct(edge.classify_sync("TASK_CLASSIFICATION", "Rename foo").id, {"task_type": "edit"})
    assert [(example.output, example.rejected) for example in log_examples(log)] == [({"task_type": "edit"}, None)]


def test_a_correction_that_cannot_be_kept_raises(edge, open_edge):
    result = edge.classify_sync(ERROR, "broken pipe")
    choice = edge.classify_sync("TOOL_SELECTION", {"user_message": "Read it", "available_tools": ["read"]})
    for attempt, message in [
        (lambda: edge.correct("0123", "permanent"), "holds no decision"),
        (lambda: edge.correct(result.id, "permanant"), "did you mean 'permanent'"),
        (lambda: edge.correct(result.id), "at least one field"),
        (lambda: edge.correct(choice.id, tool=["read"]), "did you mean 'tools'"),
        (lambda: edge.correct(choice.id, 5), "valid list"),
        (lambda: open_edge(provider="disabled").correct(None, "permanent"), "`log` setting"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()


def test_tools_used_and_premature_stops_become_labels(edge, log):
    tools = [{"name": name, "description": f"To {name}", "parameters": {}} for name in ("read", "write", "run")]
    choice = edge.classify_sync("TOOL_SELECTION", {"user_message": "Read it", "available_tools": tools})
    edge.record_tools(choice.id, ["run", "read", "run"], offered=["read", "write"])
    for reply, premature in [("All done.", True), ("Fixed.", False)]:
        edge.record_stop(edge.classify_sync("INTENT_CLASSIFICATION", reply).id, premature)
    edge.flush()
    assert records(log)[1]["offered"] == ["read", "write"]
    assert [(example.decision.name, example.output, example.origin) for example in log_examples(log)] == [
        ("TOOL_SELECTION", {"tools": ["run", "read"]}, "tools_used"),
        ("COMPLETION_DETECTION", {"is_complete": False}, "premature_stop"),
        ("COMPLETION_DETECTION", {"is_complete": True, "phase": "done"}, "confirmed_stop"),
    ]


def test_a_moment_shares_its_id_and_a_conversation_its_group(edge, log):
    edge.classify_many_sync(["TASK_CLASSIFICATION", "PROMPT_FOCUS"], {"user_message": "Fix it", "conversation_id": 1})
    edge.classify_sync(ERROR, {"error_message": "exit 1", "conversation_id": 1})
    edge.classify_sync(ERROR, {"error_message": "exit 2", "conversation_id": 2})
    edge.flush()
    a, b, c, d = log_examples(log)
    assert a.id == b.id != c.id
    assert a.group == b.group == c.group != d.group


def test_the_log_stays_within_its_size_and_keeps_corrections_longest(open_edge, log):
    edge = open_edge(log=log, provider="disabled", log_max_mb=0.1)
    edge.correct(edge.classify_sync(ERROR, "broken pipe").id, "permanent")
    ids = [edge.classify_sync(ERROR, f"error {n} " + "x" * 1000).id for n in range(250)]
    edge.flush()
    correction, *rest = records(log)
    assert 40_000 < log.stat().st_size <= 100_000
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
    assert correction["kind"] == "correction"
    assert [record["id"] for record in rest] == ids[-len(rest) :]
    assert next(log_examples(log)).rejected == {"error_type": "retryable"}


@pytest.mark.parametrize("torn_at", [5, 150])
def test_a_line_torn_by_a_kill_spoils_no_other(edge, open_edge, log, torn_at):
    edge.classify_sync(ERROR, "first")
    edge.flush()
    os.truncate(log, torn_at)
    with open_edge(log=log, provider="disabled") as restarted:
        restarted.classify_sync(ERROR, "second")
    skipped = []
    (example,) = log_examples(log, skipped=lambda number, why: skipped.append(number))
    assert (example.context.error_message, skipped) == ("second", [1])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_processes_lose_and_repeat_nothing_without_closing(run_host, tmp_path):
    run_host("""
        import multiprocessing
        edge = open_edge(provider="disabled", log="log.jsonl")
        def work(name):
            for n in range(100):
                edge.classify_sync("ERROR_CLASSIFICATION", f"{name} {n} " + "x " * 900)
        work("parent")
        children = [multiprocessing.get_context("fork").Process(target=work, args=[n]) for n in range(3)]
        for child in children:
            child.start()
    """)
    logged = records(tmp_path / "log.jsonl")
    assert len(logged) == len({r["id"] for r in logged}) == len({r["input"]["error_message"] for r in logged}) == 400


def test_a_decision_does_not_wait_for_a_log_that_another_process_holds(edge, log):
    log.parent.mkdir()
    with FileLock(log.with_name(".log.jsonl.lock")):
        result = edge.classify_sync(ERROR, "broken pipe")
        writer = threading.Thread(target=edge.flush)
        writer.start()
        later = edge.classify_sync(ERROR, "exit 1")
        assert not log.exists()
    writer.join()
    edge.flush()
    assert [record["id"] for record in records(log)] == [result.id, later.id]


@pytest.mark.parametrize("name", ["notes.txt", "notes.txt/log.jsonl", "."])
def test_a_log_that_cannot_be_written_costs_one_warning_and_no_file(open_edge, tmp_path, name):
    (tmp_path / "notes.txt").write_text("my notes\n")
    edge = open_edge(log=tmp_path / name, provider="disabled")
    for _ in range(2):
        assert edge.classify_sync(ERROR, "broken pipe").output.error_type == "retryable"
        edge.flush()
    assert len(edge.warnings) == 1
    assert (tmp_path / "notes.txt").read_text() == "my notes\n"


VALUES = st.sampled_from([None, 1, 2, "", "x", [], [[]], {}, {"a": []}, ERROR, "tools", "stop", "correction"])
KEYS = ["kind", "format_version", "id", "decision_type", "group", "input", "answer", "output", "host"]


@given(st.lists(st.dictionaries(st.sampled_from(KEYS), VALUES, max_size=3), max_size=4))
def test_damaged_records_are_skipped_not_raised(tmp_path_factory, changes):
    sound = {"format": "victor-edge-log", "format_version": 1, "kind": "correction", "id": "a", "group": "g"}
    sound |= {
        "decision_type": ERROR,
        "input": "oops",
        "answer": {"error_type": "transient"},
    }
    sound |= {"output": {"error_type": "permanent"}}
    log = tmp_path_factory.getbasetemp() / "fuzzed.jsonl"
    log.write_text("".join(json.dumps(sound | change) + "\n" for change in [*changes, {"id": "b", "input": "last"}]))
    assert list(log_examples(log))[-1].context.error_message == "last"


def test_a_record_too_long_for_the_log_costs_no_other(open_edge, log):
    edge = open_edge(log=log, provider="disabled", log_max_mb=0.1)
    edge.classify_sync("TOOL_SELECTION", {"user_message": "Go", "available_tools": [f"tool{n}" for n in range(4000)]})
    kept = edge.classify_sync(ERROR, "broken pipe")
    edge.flush()
    assert [record["id"] for record in records(log)] == [kept.id]
    assert "a quarter of the log's size" in edge.warnings[0]


TOOLS = [{"name": f"tool{n}", "description": f"Does job {n}. " * 40} for n in range(60)]


def test_labels_outlive_plain_records_and_dropping_is_said(open_edge, log):
    edge = open_edge(log=log, provider="disabled", log_max_mb=0.2)
    edge.record_stop(edge.classify_sync("COMPLETION_DETECTION", "All done.").id, True)
    choice = edge.classify_sync("TOOL_SELECTION", {"user_message": "Do job 7", "available_tools": TOOLS})
    edge.record_tools(choice.id, ["tool7"])
    for n in range(500):
        edge.classify_sync(ERROR, f"error {n} " + "x " * 500)
    edge.flush()
    stop, tools = [example for example in log_examples(log) if example.output]
    assert (stop.origin, tools.output) == ("premature_stop", {"tools": ["tool7"]})
    assert tools.context.available_tools[7].description == TOOLS[7]["description"]
    assert log.stat().st_size <= 200_000
    assert ["oldest unlabelled decisions are dropped" in warning for warning in edge.warnings] == [True]


def test_a_log_full_of_labels_drops_the_oldest_whole_and_says_so(open_edge, log):
    edge = open_edge(log=log, provider="disabled", log_max_mb=0.1)
    edge.correct(edge.classify_sync(ERROR, "broken pipe").id, "permanent")
    for n in range(200):
        edge.record_stop(edge.classify_sync("COMPLETION_DETECTION", f"{n} " + "x " * 500).id, True)
    edge.flush()
    correction, *stops = log_examples(log)
    assert correction.is_correction and stops[-1].context.response.startswith("199 ")
    assert [record["kind"] for record in records(log)].count("stop") == len(stops) == sum(bool(s.output) for s in stops)
    assert any("oldest labels are dropped" in warning for warning in edge.warnings)


def test_a_catalog_is_not_logged_with_every_decision_but_read_with_each(edge, log):
    for _ in range(2):
        log.unlink(missing_ok=True)
        for n in range(20):
            choice = edge.classify_sync("TOOL_SELECTION", {"user_message": f"Do job {n}", "available_tools": TOOLS})
            edge.flush()
        edge.correct(choice.id, ["tool19"])
        assert log.stat().st_size < 5 * len(json.dumps(TOOLS))
        assert [record["input"]["available_tools"] for record in records(log)] == [TOOLS] * 21


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_pools_workers_lose_nothing_though_they_are_killed(run_host, tmp_path):
    run_host("""
        import multiprocessing
        edge = open_edge(provider="disabled", log="log.jsonl")
        def work(n):
            edge.classify_sync("ERROR_CLASSIFICATION", f"error {n}")
        with multiprocessing.get_context("fork").Pool(3) as pool:
            pool.map(work, range(40))
    """)
    assert len(records(tmp_path / "log.jsonl")) == 40
