import json
import signal
import subprocess
import sys
from functools import partial
from subprocess import PIPE

import pytest
from click.testing import CliRunner

from victor_edge.cli import main

DENIED = {"decision_type": "ERROR_CLASSIFICATION", "input": "PermissionError: Permission denied: '/etc/shadow'"}
KEYS = ["decision_type", "output", "confidence", "unsure", "source", "latency_ms"]


def run(*arguments, input=None):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], input, catch_exceptions=False)


def answers(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def jsonl(*lines):
    return "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)


def test_each_line_is_answered_in_order_and_a_bad_one_gets_an_error_in_its_place():
    deep = '{"decision_type": "LOOP_DETECTION", "input": {"steps": [{"arguments": ' + "[" * 200 + "]" * 200 + "}]}}"
    misspelt = DENIED | {"decision_type": "ERROR_CLASIFICATION"}
    result = run("decide", "-", input=jsonl(DENIED | {"id": 7}, "{torn", misspelt, deep, "[" * 100_000, DENIED))
    first, *bad, last = answers(result)
    assert (result.exit_code, list(first), first["output"]["error_type"]) == (1, KEYS, "permanent")
    assert last["output"] == first["output"]
    causes = ["line 2: not JSON", "did you mean 'ERROR_CLASSIFICATION'", "levels deep", "nested too deeply"]
    assert all(list(line) == ["error"] and cause in line["error"] for line, cause in zip(bad, causes, strict=True))


def test_a_file_saved_by_windows_and_read_ahead_gives_the_answers_of_a_pipe(tmp_path):
    names = ["task_classification", "PROMPT_FOCUS", "TOOL_NECESSITY", "PROMPT_FOCUS"]
    text = jsonl(*({"decision_type": name, "input": "Fix the login bug"} for name in names), "{}", DENIED)
    (tmp_path / "in.jsonl").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode() + b"\r\n")
    piped, read = answers(run("decide", "-", input=text)), answers(run("decide", tmp_path / "in.jsonl"))
    assert len(read) == 6
    assert [line | {"latency_ms": 0} for line in read] == [line | {"latency_ms": 0} for line in piped]


def test_a_pipe_gets_each_answer_before_it_sends_the_next_line():
    command = [sys.executable, "-m", "victor_edge", "decide", "-"]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as process:
        process.stdin.write(jsonl(DENIED))
        process.stdin.flush()
        assert list(json.loads(process.stdout.readline())) == KEYS
    assert process.returncode == 0


def test_an_interrupt_ends_a_waiting_pipe_cleanly():
    command = [sys.executable, "-m", "victor_edge", "decide", "-"]
    # A shell's background job ignores interrupts, and so would its children.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, preexec_fn=heed) as process:
        process.stdin.write(jsonl(DENIED))
        process.stdin.flush()
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 1


def test_a_long_file_keeps_its_order_and_gives_the_answers_of_single_calls(tmp_path, open_edge):
    errors = [f"{error} in job {n}" for n in range(100) for error in ("503 Service Unavailable", "KeyError: 'x'")]
    (tmp_path / "in.jsonl").write_text(jsonl(*(DENIED | {"input": error} for error in errors)))
    edge = open_edge()
    expected = [edge.classify_sync("ERROR_CLASSIFICATION", error).line()["output"] for error in errors]
    assert [line["output"] for line in answers(run("decide", tmp_path / "in.jsonl"))] == expected


def test_a_batch_never_falls_back_for_want_of_a_moment(tmp_path):
    (tmp_path / "settings.yaml").write_text("edge_model: {timeout_ms: 0.001, confidence_threshold: 0}")
    result = run("decide", "-", "--settings", tmp_path / "settings.yaml", "--effort", "NETWORK", input=jsonl(DENIED))
    assert [line["source"] for line in answers(result)] == ["model"]


def test_a_logged_answer_carries_its_id(tmp_path):
    (tmp_path / "settings.yaml").write_text(f"log: {tmp_path / 'log.jsonl'}")
    (line,) = answers(run("decide", "-", "--settings", tmp_path / "settings.yaml", input=jsonl(DENIED)))
    assert line["id"] == json.loads((tmp_path / "log.jsonl").read_text())["id"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-", "--model", "absent.gguf"], "absent.gguf: no such model file"),
        (["-", "--model", "settings.yaml"], "truncated or not a GGUF"),
        (["-", "--settings", "settings.yaml"], "did you mean 'LOOP_DETECTION'"),
        (["absent.jsonl"], "absent.jsonl: No such file"),
    ],
)
def test_a_bad_path_or_setting_is_an_error_and_nothing_is_guessed(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "settings.yaml").write_text("decisions: {loop_detecton: {enabled: false}}")
    result = run("decide", *arguments, input=jsonl(DENIED))
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_ask_takes_the_start_of_a_name_and_a_text_or_a_context():
    for text in (DENIED["input"], json.dumps({"error_message": DENIED["input"]})):
        assert run("ask", "error", text).stdout.startswith("error_type: permanent\n")
    assert "unknown decision" in run("ask", "tool", "Read it").stderr
