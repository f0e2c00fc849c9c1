"""Servers that differ from their maker's: how they reason, count, fail and hold a prompt."""

import json

import pytest

from teachers.chat_server import Turn
from victor_edge.files import InputError
from victor_edge.llm.excerpt import estimate_tokens
from victor_edge.teachers.settings import TeacherSettings

TEACHERS = ["anthropic:m", "openai:m", "ollama:m"]
ANSWER = json.dumps({"rationale": "It is a reset.", "error_type": "retryable"})
PRICES = {"input_price": 1, "output_price": 10}


def failure(status, message, code=None):
    return Turn(status=status, body=json.dumps({"error": {"code": code or status, "message": message}}))


@pytest.mark.parametrize("teacher", TEACHERS)
@pytest.mark.parametrize(
    "turn",
    [
        Turn(text=ANSWER, reasoning="Is it {a}?\nNo."),
        Turn(text=f"<think>Is it {{a}}?\nNo.</think>\n{ANSWER}"),
        Turn(text=f"Is it {{a}}? No.</think>```json\n{ANSWER}\n```"),
    ],
)
def test_a_servers_own_reasoning_follows_the_steps_in_the_rationale(run, server, teacher, turn):
    server.script = [turn]
    (example,), _ = run(["a"], teacher)
    assert (example.output, example.rationale) == ({"error_type": "retryable"}, "It is a reset. Is it {a}? No.")


@pytest.mark.parametrize("frame", ["[THINK]Hm[/THINK]%s", "Hm\n```JSON\n%s\n```\nDone!", "Hm <answer>%s</answer>"])
def test_the_answer_is_found_whatever_frames_it(run, server, frame):
    server.script = [Turn(text=frame % '{"rationale": "So.", "error_type": "permanent"}')]
    (example,), _ = run(["a"])
    assert (example.output, example.rationale) == ({"error_type": "permanent"}, "So. Hm")


def test_a_draft_does_not_stand_in_for_a_broken_answer(run, server):
    server.script = [Turn(text='<think>{"rationale": "", "error_type": "permanent"}</think>{"rationale": "No, it')]
    with pytest.raises(InputError, match="not JSON"):
        run(["a"])


def test_a_rationale_may_quote_a_thinking_tag(run, server):
    server.script = [Turn({"rationale": "It printed </think> as text."})]
    assert run(["a"])[0][0].rationale == "It printed </think> as text."


def test_reasoning_that_uses_up_the_tokens_gets_more_unless_the_user_set_a_limit(run, server):
    server.respond = lambda request: Turn(text="", stop="length") if request["max_tokens"] < 5000 else Turn()
    assert len(run(["a", "b"])[0]) == 2
    assert [request["max_tokens"] for request in server.requests] == [2048, 8192, 8192]
    with pytest.raises(InputError, match="length"):
        run(["c"], max_tokens=100)


def test_the_effort_reaches_each_api(run, server):
    for teacher in TEACHERS:
        run(["a"], teacher, effort="Low")
    anthropic, openai, ollama = server.requests
    assert (anthropic["output_config"]["effort"], openai["reasoning_effort"], ollama["think"]) == ("low", "low", True)


@pytest.mark.parametrize(("taken", "requests"), [(("json_object", None), 3), ((None,), 4)])
def test_a_server_without_json_schema_is_told_the_schema_in_words(run, server, taken, requests):
    def respond(request):
        if request.get("response_format", {}).get("type") not in taken:
            return failure(400, "This response_format type is unavailable now")
        return Turn(text=ANSWER if '"enum"' in request["messages"][0]["content"] else "?")

    server.respond = respond
    assert len(run(["a", "b"])[0]) == 2 and len(server.requests) == requests


def test_moderation_costs_one_moment_and_an_error_under_status_200_is_retried(run, server):
    server.script = [failure(403, "your input was flagged"), failure(200, "down", 502), Turn(stop="error")]
    examples, summary = run(["a", "b"])
    assert len(examples) == 1 and len(server.requests) == 4 and "moderation" in str(summary["failures"])


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 950}},
        {"completion_tokens": 50, "total_tokens": 2000},
        {"completion_tokens": 1000, "total_tokens": 2000, "completion_tokens_details": {"reasoning_tokens": 950}},
    ],
)
def test_reasoning_is_paid_for_once_wherever_it_is_counted(run, server, usage):
    server.script = [Turn(usage={"prompt_tokens": 1000} | usage)]
    assert run(["a"], **PRICES)[1]["dollars"] == 0.011


def test_a_server_that_ignores_the_token_limit_is_asked_only_once(run, server):
    server.respond = lambda request: Turn(usage={"prompt_tokens": 0, "completion_tokens": 3000})
    examples, summary = run([f"error {n}" for n in range(20)], max_cost=0.1, max_tokens=100, concurrency=8, **PRICES)
    assert (len(examples), len(server.requests), summary["dollars"]) == (1, 1, 0.03)
    assert "set max_tokens" in summary["stopped"]


@pytest.mark.parametrize("teacher", TEACHERS)
def test_a_key_goes_to_another_server_only_when_it_is_named(run, server, monkeypatch, teacher):
    for name in ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OLLAMA_API_KEY"]:
        monkeypatch.setenv(name, "the-makers")
    monkeypatch.setenv("OTHER_KEY", "the-others")
    run(["a"], teacher)
    run(["b"], teacher, api_key_env="OTHER_KEY")
    assert "the-makers" not in str(server.headers) and "the-others" in server.headers[1]
    with pytest.raises(InputError, match="not set") as refusal:
        run(["c"], teacher, api_key_env="sk-pasted")
    assert "sk-pasted" not in str(refusal.value)


@pytest.mark.parametrize(
    ("settings", "free"),
    [
        ({"base_url": "http://localhost:8000/v1"}, True),
        ({"base_url": "http://[::1]:8000/v1"}, True),
        ({"base_url": "http://127.0.0.1:4000", "api_key_env": "PROXY_KEY"}, False),
        ({"base_url": "https://localhost.example.org"}, False),
        ({}, False),
    ],
)
def test_a_server_on_this_machine_is_free_unless_it_takes_a_key(settings, free):
    assert (TeacherSettings(teacher="openai:m", **settings).prices == (0, 0)) == free


def test_a_record_is_cut_to_leave_a_small_model_its_instructions(run, server):
    server.window = 2048
    steps = [{"tool": f"tool{n}", "result": "错误 0x7f3a " * 200} for n in range(20)]
    run([{"decision_type": "LOOP_DETECTION", "input": {"steps": steps}}], "ollama:m")
    system, user = (message["content"] for message in server.requests[0]["messages"])
    assert server.requests[0]["options"]["num_ctx"] == 2048 and estimate_tokens(system + user) < 1800
    assert json.loads(user)["steps"][-1]["tool"] == "tool19"
    server.window = 512
    with pytest.raises(InputError, match="holds 512 tokens"):
        run(["a"], "ollama:m")
