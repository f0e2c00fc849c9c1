import json
import socket
import sys
import time
from email.utils import formatdate

import pytest

from teachers.chat_server import Turn
from victor_edge.files import InputError

TEACHERS = ["anthropic:m", "openai:m", "ollama:m"]
SOON = {"retry-after-ms": "1"}


def error(status, code, message="no", headers=SOON):
    return Turn(status=status, body=json.dumps({"error": {"type": code, "message": message}}), headers=headers)


def assert_only_the_first_is_dropped(run, server, teacher, turn):
    server.script = [turn]
    examples, summary = run(["same", "same 2"], teacher)
    assert len(examples) == 1 and sum(summary["failures"].values()) == 1
    examples, _ = run(["same", "same 2"], teacher)
    assert len(examples) == 2 and len(server.requests) == 3


@pytest.mark.parametrize(
    ("teacher", "turn"),
    [
        *[
            ("anthropic:m", Turn(stop=stop))
            for stop in ["max_tokens", "refusal", "model_context_window_exceeded", "schema_enforcement_failed"]
        ],
        *[("openai:m", turn) for turn in [Turn(stop="length"), Turn(stop="content_filter"), Turn(refusal="No.")]],
        ("ollama:m", Turn(stop="length")),
        ("ollama:m", Turn(text="")),
        ("ollama:m", Turn(text="It is permanent.")),
        ("ollama:m", Turn(text='{"error_type": "permanent"}')),
        ("ollama:m", Turn(values={"error_type": "fatal"})),
        ("ollama:m", Turn(values={"error_type": None})),
        *[(t, Turn(body=body)) for t in TEACHERS for body in ['{"error": "runner died"}', "<html>Sign in</html>"]],
        *[(t, error(400, "invalid_request_error", "the prompt is too long")) for t in TEACHERS],
        ("openai:m", error(500, "api_error", headers={"x-should-retry": "false"})),
    ],
)
def test_a_bad_answer_is_neither_written_nor_cached(run, server, teacher, turn):
    assert_only_the_first_is_dropped(run, server, teacher, turn)


@pytest.mark.parametrize("teacher", TEACHERS)
def test_a_busy_server_is_asked_again(run, server, teacher):
    server.script = [Turn(cut=True), *(error(status, "busy") for status in [408, 409, 429, 500, 502, 503, 529])]
    examples, _ = run(["a"], teacher, retries=8)
    assert len(examples) == 1 and len(server.requests) == 9


@pytest.mark.parametrize("teacher", TEACHERS)
def test_a_silent_server_is_given_up_on(run, server, teacher):
    server.script = [Turn(hang=True)]
    with pytest.raises(InputError, match="no reply in time"):
        run(["a"], teacher, timeout=0.1, retries=0)


@pytest.mark.parametrize("teacher", TEACHERS)
def test_retry_after_is_waited_out(run, server, teacher):
    server.script = [error(429, "rate_limit_error", headers={"Retry-After": "0.7"})]
    run(["a"], teacher)
    assert server.arrivals[1] - server.arrivals[0] >= 0.7


@pytest.mark.parametrize("wait", [lambda: "7200", lambda: formatdate(time.time() + 7200, usegmt=True)])
def test_a_long_retry_after_ends_the_run_rather_than_being_cut_short(run, server, wait):
    server.script = [error(429, "rate_limit_error", headers={"Retry-After": wait()})]
    with pytest.raises(InputError, match=r"a wait of 7\d\d\d s"):
        run(["a", "b"])
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("teacher", "turn", "message"),
    [
        ("openai:m", error(429, "insufficient_quota", headers={}), "out of credit"),
        ("anthropic:m", error(429, "enforced_spend_limit_reached", headers={}), "out of credit"),
        ("anthropic:m", error(400, "invalid_request_error", "Your credit balance is too low"), "out of credit"),
        ("anthropic:m", error(402, "billing_error"), "out of credit"),
        ("anthropic:m", error(401, "authentication_error"), "HTTP 401"),
        ("openai:m", error(404, "model_not_found"), "model_not_found"),
        ("ollama:m", error(404, "not found"), "ollama pull m"),
    ],
)
def test_a_refusal_ends_the_run_at_once_and_loses_nothing(run, server, tmp_path, teacher, turn, message):
    earlier = '{"decision_type": "ERROR_CLASSIFICATION", "input": "z", "output": "permanent"}'
    (tmp_path / "out.jsonl").write_text(earlier)
    server.script = [Turn(), turn]
    with pytest.raises(InputError, match=message):
        run(["a", "b", "c"], teacher, fresh=False)
    assert len(server.requests) == 2 and (tmp_path / "out.jsonl").read_text() == earlier
    examples, summary = run(["a", "b", "c"], teacher)
    assert len(examples) == 3 and summary["cached answers"] == 1


def test_a_quota_by_the_minute_is_only_a_rate_limit(run, server):
    server.script = [error(429, "insufficient_quota", "You exceeded your quota of tokens per minute")]
    assert len(run(["a"])[0]) == 1


def test_a_teacher_that_never_answers_well_is_not_paid_for_long(run, server):
    server.respond = lambda request: Turn(stop="length")
    with pytest.raises(InputError, match=r"in a row.*length"):
        run([f"error {n}" for n in range(20)])
    assert len(server.requests) == 10


def test_a_server_that_knows_only_max_tokens_gets_that(run, server):
    unknown = error(400, "invalid_request_error", "unknown field max_completion_tokens")
    server.respond = lambda request: unknown if "max_completion_tokens" in request else Turn()
    assert len(run(["a", "b"], max_tokens=77)[0]) == 2
    assert [request.get("max_completion_tokens") for request in server.requests] == [77, None, None]
    assert server.requests[-1]["max_tokens"] == 77


@pytest.mark.parametrize("teacher", TEACHERS)
def test_a_server_that_is_down_is_named(run, teacher):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match=f"cannot connect to {url}"):
            run(["a"], teacher, base_url=url, retries=0)


def test_a_missing_sdk_names_the_extra(run, monkeypatch):
    monkeypatch.delitem(sys.modules, "victor_edge.llm.clients.ollama", raising=False)
    monkeypatch.setitem(sys.modules, "ollama", None)
    with pytest.raises(InputError, match=r"victor-edge-model\[teachers\]"):
        run(["a"], "ollama:m")


def test_a_missing_key_is_named(run, server, monkeypatch, tmp_path):
    for name in ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "ANTHROPIC_CONFIG_DIR"]:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    with pytest.raises(InputError, match="ANTHROPIC_API_KEY"):
        run(["a"], "anthropic:m", base_url=None)


def test_a_damaged_cache_is_named_and_left_alone(run, tmp_path):
    (cache := tmp_path / "notes.txt").write_text("not a database, but a file of the user's")
    with pytest.raises(InputError, match=r"notes\.txt"):
        run(["a"], cache=cache)
    assert cache.read_text().startswith("not a database")
