import pytest

from logs.chat import fails, runs, says, user

FLAKY = "upstream closed before it answered"


def labels(lines, decision):
    return [
        (line["output"], line["origin"]) for line in lines if line["decision_type"] == decision and "output" in line
    ]


def test_tools_used_are_set_against_those_offered(collected):
    lines = collected(messages=user("List the files") + runs("ls") + says("Two."), tools=["bash", "browse"])
    (selection,) = [line for line in lines if line["decision_type"] == "TOOL_SELECTION"]
    assert [tool["name"] for tool in selection["input"]["available_tools"]] == ["bash", "browse"]
    assert selection["output"] == {"tools": ["bash"]}
    assert labels(lines, "TOOL_NECESSITY") == [({"requires_tools": True}, "tools_used")]


def test_a_reply_without_tools_proves_nothing(collected):
    assert not any("output" in line for line in collected(messages=user("Fix it") + says("Let me look.")))


@pytest.mark.parametrize(
    ("answer", "denied"),
    [
        ("No, the tests are still failing", True),
        ("That didn’t work.", True),
        ("You forgot the changelog", True),
        ("same error", True),
        ("Thanks! Now the login page doesn't work", False),
        ("If it still fails, revert it", False),
        ("Is the nightly job still broken?", False),
        ("You didn't need to add a test", False),
    ],
)
def test_a_done_that_the_user_contradicts(collected, answer, denied):
    lines = collected(messages=user("Fix it") + runs("make") + says("Fixed.") + user(answer))
    assert labels(lines, "COMPLETION_DETECTION") == [({"is_complete": False}, "user_contradicted")] * denied


@pytest.mark.parametrize(
    ("steps", "error_type"),
    [
        (fails("get", FLAKY) + runs("get"), "retryable"),
        (fails("get", FLAKY) + runs("sleep 30") + runs("get"), "transient"),
        (fails("get", "429 Too Many Requests") + runs("get"), "transient"),
        (fails("pytest", "1 failed") + runs("sed -i s/-/+/ calc.py") + runs("pytest"), None),
        (fails("get", FLAKY) + user("I started the server") + runs("get"), None),
        (fails("get", FLAKY) + fails("get", FLAKY), None),
        (fails("get", FLAKY) + runs("get")[:1], None),
        (fails("get", "The user rejected this call") + runs("get"), None),
        (fails(f"{'x' * 900}a{'x' * 900}", FLAKY) + runs(f"{'x' * 900}b{'x' * 900}"), None),
    ],
)
def test_an_error_that_the_same_call_got_past(collected, steps, error_type):
    expected = [({"error_type": error_type}, "retry_succeeded")] if error_type else []
    assert labels(collected(messages=user("Fetch it") + steps), "ERROR_CLASSIFICATION") == expected


def test_steps_never_reach_back_past_the_user(collected):
    lines = collected(messages=user("a") + runs("one") + runs("two") + says("Go on?") + user("b") + runs("three"))
    assert [len(line["input"]["steps"]) for line in lines if line["decision_type"] == "LOOP_DETECTION"] == [1, 2, 1]
    assert [line["input"] for line in lines if line["decision_type"] == "TASK_CLASSIFICATION"][1] == {
        "user_message": "b",
        "previous_reply": "Go on?",
    }
