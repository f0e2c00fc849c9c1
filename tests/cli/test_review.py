import json

import pytest
from click.testing import CliRunner

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.cli import main
from victor_edge.decision_log.records import log_examples
from victor_edge.files.examples import read_examples
from victor_edge.files.lines import write_objects

ERROR = "ERROR_CLASSIFICATION"


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.jsonl"


@pytest.fixture
def edge(log):
    return EdgeModelProvider(EdgeSettings(log=log, provider="disabled"))


def review(log, typed, *options):
    return CliRunner().invoke(main, ["review", str(log), *options], typed, catch_exceptions=False)


def corrections(log):
    return [(example.output, example.rejected) for example in log_examples(log) if example.origin == "correction"]


def test_disagreements_come_first_and_then_the_least_sure_each_once(log):
    with EdgeModelProvider(EdgeSettings(log=log, timeout_ms=60_000, confidence_threshold=0)) as edge:
        texts = ["No such file or directory", "it went wrong", "HTTP 503", "it went wrong"]
        confidence = {text: edge.classify_sync(ERROR, text).confidence for text in texts}
        edge.shadow(ERROR, "SyntaxError: invalid syntax", "retryable")
    printed = review(log, "\n" * 4).stdout
    shown = [line.removeprefix("  error_message: ") for line in printed.splitlines() if "error_message" in line]
    assert shown == ["SyntaxError: invalid syntax", *sorted(confidence, key=confidence.get)]
    assert "agreed with 0 of 1" in printed
    assert not corrections(log)


def test_replies_are_saved_at_once_and_not_asked_again(edge, log):
    for n in range(4):
        edge.classify_sync(ERROR, f"broken pipe {n}")
    edge.flush()
    assert "did you mean 'transient'" in review(log, "transint\n2\n=\nq\n").stdout
    assert corrections(log) == [
        ({"error_type": "transient"}, {"error_type": "retryable"}),
        ({"error_type": "retryable"}, None),
    ]
    printed = review(log, "Permanent\n").stdout  # The input ends before the last decision.
    assert "Decisions to review: 2" in printed
    assert "Labels saved: 1" in printed


def test_sets_and_yes_or_no_answers_are_typed_plainly(edge, log):
    edge.classify_many_sync(["PROMPT_FOCUS", "TOOL_NECESSITY"], "What is a monad?")
    edge.flush()
    review(log, "no\n", "--decision", "tool necessity")
    review(log, "1, concise_mode\n")
    assert [output for output, _ in corrections(log)] == [
        {"requires_tools": False},
        {"sections": ["grounding", "concise_mode"]},
    ]


def test_logged_text_cannot_drive_the_terminal_and_a_torn_line_is_named(edge, log):
    edge.classify_sync(ERROR, "before\x1b]0;title\x07\rafter\ud800")
    edge.flush()
    with log.open("a") as file:
        file.write('{"format": "victor-')
    result = review(log, "\n")
    assert "before ]0;title after" in result.stdout
    assert f"{log}:2: not JSON" in result.stderr


@pytest.mark.parametrize(("content", "message"), [(None, "no such file"), ("my notes", "not a decision log")])
def test_a_path_that_holds_no_log_is_an_error(log, content, message):
    if content:
        log.write_text(content)
    result = review(log, "")
    assert result.exit_code == 1
    assert message in result.stderr


def saved(folder, name):
    return list(read_examples([folder / name])) if (folder / name).exists() else []


def test_a_teachers_label_and_reasoning_are_shown_and_its_disputes_come_first(tmp_path):
    taught = {"decision_type": ERROR, "origin": "teacher:openai:m", "group": "one"}
    lines = [
        taught | {"input": "it went wrong"},
        taught | {"input": "SyntaxError: invalid syntax", "output": "retryable", "rationale": "Our build is flaky."},
    ]
    write_objects(tmp_path / "labelled.jsonl", lines)
    printed = review(tmp_path / "labelled.jsonl", "+\n", "--limit=1").stdout
    assert "the teacher (openai:m) says: retryable\n  because: Our build is flaky." in printed
    (correction,) = saved(tmp_path, "corrections.jsonl")
    assert (correction.output, correction.rejected) == ({"error_type": "retryable"}, {"error_type": "permanent"})
    assert (correction.origin, correction.rationale) == ("correction", "Our build is flaky.")
    assert "Decisions to review: 1" in review(tmp_path / "labelled.jsonl", "").stdout


def test_no_conversation_is_divided_between_corrections_and_gold_as_the_logs_grow(tmp_path):
    for conversations, share in [(8, "0.25"), (20, "0.5"), (20, "0")]:
        lines = [
            {"decision_type": ERROR, "input": f"error {'x' * n} {'y' * group}", "group": f"chat {group}"}
            for group in range(conversations)
            for n in range(1, 4)
        ]
        write_objects(tmp_path / "moments.jsonl", lines)
        review(tmp_path / "moments.jsonl", "1\n" * 20, "--gold-share", share)
    corrected, gold = saved(tmp_path, "corrections.jsonl"), saved(tmp_path, "gold.jsonl")
    assert len(corrected) + len(gold) == 60 and {example.origin for example in gold} == {"gold"}
    assert corrected and not {example.group for example in corrected} & {example.group for example in gold}


def test_a_decision_log_can_give_a_gold_holdout_too(edge, log, tmp_path):
    for n in range(4):
        edge.classify_sync(ERROR, {"error_message": f"broken pipe {n}", "conversation_id": n})
    edge.flush()
    review(log, "1\n" * 4, "--gold=gold.jsonl")
    assert (len(corrections(log)), len(saved(tmp_path, "gold.jsonl"))) == (3, 1)


def test_an_agents_log_is_reviewed_as_it_is(tmp_path):
    chat = [{"role": "user", "content": "Where is main?"}, {"role": "assistant", "content": "In app.py."}]
    (tmp_path / "chat.json").write_text(json.dumps({"messages": chat}))
    review(tmp_path / "chat.json", "search\n", "--decision=task_classification", "--out=mine.jsonl")
    (example,) = saved(tmp_path, "mine.jsonl")
    assert (example.context.user_message, example.output) == ("Where is main?", {"task_type": "search"})


@pytest.mark.parametrize("option", ["--out=notes.txt", "--gold=notes.txt", "--out=in.jsonl", "--out=gold.jsonl"])
def test_an_output_that_would_do_harm_is_refused_before_any_question(tmp_path, option):
    write_objects(tmp_path / "in.jsonl", [{"decision_type": ERROR, "input": "a"}])
    (tmp_path / "notes.txt").write_text("mine")
    result = review(tmp_path / "in.jsonl", "1\n", option)
    assert result.exit_code == 1 and "Right answer" not in result.stdout
