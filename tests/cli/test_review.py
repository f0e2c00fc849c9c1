import pytest
from click.testing import CliRunner

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.cli import main
from victor_edge.decision_log.records import log_examples

ERROR = "ERROR_CLASSIFICATION"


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


@pytest.mark.parametrize(("content", "message"), [(None, "No such file"), ("my notes", "not a decision log")])
def test_a_path_that_holds_no_log_is_an_error(log, content, message):
    if content:
        log.write_text(content)
    result = review(log, "")
    assert result.exit_code == 1
    assert message in result.stderr
