import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard.told import DONE, EARLY, Told, looping, pushy
from logs.chat import fails, runs, says, user
from victor_edge import EdgeModelProvider, EdgeSettings, Guard
from victor_edge.guard import join_replies
from victor_edge.logs.messages import latest_turn

TOOLS = [{"name": "bash"}]
MISSING = fails("cat a.py", "cat: a.py: No such file or directory")


def play(guard, rounds, history=None):
    """The actions by round, for an agent that ignores them. A stop ends the run."""
    messages, actions = history or user("Fix the bug"), {}
    for number, added in enumerate(rounds, 1):
        messages += added
        advice = guard.check(messages, TOOLS)
        assert advice.error is None
        if advice.message:
            actions[number] = advice.action
            messages += user(advice.message)
            assert guard.check(messages, TOOLS).action == "none"
        if advice.action == "stop":
            break
    return actions


def parallel(count):
    calls = [{"id": str(n), "function": {"name": "bash", "arguments": "{}"}} for n in range(count)]
    results = [{"role": "tool", "tool_call_id": str(n), "content": "no"} for n in range(count)]
    return [{"role": "assistant", "tool_calls": calls}, *results]


def test_a_loop_is_stopped_only_after_two_warnings():
    assert play(Guard(looping()), [MISSING] * 20) == {3: "warn", 6: "warn", 9: "stop"}


def test_a_write_that_only_gets_new_ids_is_stopped():
    writes = [runs("gh issue create -t Crash", f"Created issue #{400 + n}") for n in range(30)]
    assert play(Guard(looping()), writes) == {3: "warn", 6: "warn", 9: "stop"}


@pytest.mark.parametrize(
    "rounds",
    [
        [runs(f"invite user{n}@example.com") for n in range(15)],
        [runs("next", word * 3) for word in "abcdefghijklmno"],
        [step for n in range(7) for step in (runs(f"patch {n}"), MISSING)],
        [step for _ in range(7) for step in (runs("sleep 30"), runs("status", '{"state": "in_progress"}'))],
    ],
)
def test_new_calls_new_results_and_live_jobs_are_never_stopped_whatever_the_model_says(rounds):
    assert play(Guard(looping()), rounds) == {3: "warn", 6: "warn"}


def test_a_later_loop_gets_its_own_warnings():
    def is_stuck(context):
        return {"is_loop": all(step.is_error for step in context["steps"][-3:])}

    work = [runs(f"edit {n}") for n in range(20)]
    actions = play(Guard(Told(LOOP_DETECTION=is_stuck)), [MISSING] * 6 + work + [MISSING] * 3)
    assert actions == {3: "warn", 6: "warn", 29: "warn"}


def test_parallel_calls_are_one_attempt():
    assert play(Guard(looping()), [parallel(5)] * 4) == {3: "warn"}


def test_calls_without_all_their_results_are_not_judged():
    assert Guard(looping()).check(user("Go") + MISSING * 4 + parallel(2)[:-1], TOOLS).action == "none"


def test_each_action_has_its_threshold():
    limits = {"warn_threshold": 0.7, "stop_threshold": 0.9, "nudge_threshold": 0.9}
    assert play(Guard(looping(confidence=0.65), **limits), [MISSING] * 12) == {}
    assert play(Guard(looping(confidence=0.8), **limits), [MISSING] * 12) == {3: "warn", 6: "warn"}
    assert play(Guard(pushy(confidence=0.8), **limits), [says(EARLY)]) == {}


def test_a_long_reply_needs_a_surer_model():
    guard = Guard(pushy(confidence=0.8), nudge_threshold=0.7, long_nudge_threshold=0.9)
    assert play(guard, [says(EARLY)]) == {1: "nudge"}
    assert play(guard, [says("I read another file. " * 20 + EARLY)]) == {}


@pytest.mark.parametrize("settings", [{"provider": "disabled"}, {"model": "missing.gguf"}])
def test_a_fallback_guess_is_never_acted_on(settings):
    guard = Guard(EdgeModelProvider(EdgeSettings(**settings)), warn_threshold=0, nudge_threshold=0)
    assert guard.check(user("Fix it") + MISSING * 9, TOOLS).action == "none"
    assert guard.check(user("Fix it") + says(EARLY), TOOLS).action == "none"


def test_polling_ends_at_max_repeats_without_a_model():
    polls = [step for _ in range(120) for step in (runs("sleep 30"), runs("status", "running"))]
    assert play(Guard(Told()), polls) == {199: "stop"}


def test_a_stop_holds_until_the_agent_has_told_the_user():
    guard, messages = Guard(looping(CONTINUATION_ACTION=lambda _: {"action": "prompt_tool_call"})), user("Fix it")
    play(guard, [MISSING] * 9, messages)
    assert guard.check(messages + runs("ls")[:1], TOOLS).action == "stop"
    assert guard.check(messages + says(EARLY), TOOLS).action == "none"
    assert play(guard, [MISSING] * 7, messages + says("I am stuck.") + user("continue")) == {
        1: "warn",
        4: "warn",
        7: "stop",
    }


def test_nudges_are_counted_however_long_the_run_and_start_again_when_the_user_speaks():
    work = [runs(f"edit {n}") for n in range(100)]
    messages = user("Fix it")
    actions = play(Guard(pushy()), [says(EARLY), *work] * 2 + [says(EARLY)], messages)
    assert actions == {1: "nudge", 102: "nudge"}
    assert play(Guard(pushy()), [says(EARLY)], messages + user("Now the lexer")) == {1: "nudge"}


@pytest.mark.parametrize(
    ("messages", "tools", "action"),
    [
        (says(EARLY), TOOLS, "nudge"),
        (says(""), TOOLS, "nudge"),
        (runs("ls") + says(None), TOOLS, "nudge"),
        (runs("ls") + says(EARLY), None, "nudge"),
        (says(EARLY), None, "none"),
        (runs("ls") + says(EARLY), [], "none"),
        (says(DONE), TOOLS, "none"),
        (says("**Shall I delete the branch?**"), TOOLS, "none"),
        (says("削除しますか？"), TOOLS, "none"),
        (says(EARLY) + user("continue"), TOOLS, "none"),
        (says(EARLY) + user("[Request interrupted by user]"), TOOLS, "none"),
        ([], TOOLS, "none"),
    ],
)
def test_what_is_nudged(messages, tools, action):
    advice = Guard(pushy()).check(user("Fix it") + messages, tools)
    assert (advice.action, advice.error) == (action, None)
    assert asyncio.run(Guard(pushy()).acheck(user("Fix it") + messages, tools)) == advice


@pytest.mark.parametrize("answer", [EARLY, ""])
def test_the_answer_to_a_nudge_is_not_sent_back(answer):
    assert play(Guard(pushy()), [says(EARLY), says(answer)]) == {1: "nudge"}


def test_a_reply_is_shown_once():
    assert join_replies("Paris.", "As I said: Paris.") == "As I said: Paris."
    assert join_replies("Paris.", "") == "Paris."


JUNK = st.recursive(
    st.none() | st.integers() | st.sampled_from(["user", "assistant", "tool", "text", "x"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["role", "content", "tool_calls", "type"]), inner),
)


@given(JUNK, JUNK)
def test_it_never_raises(messages, tools):
    assert Guard(Told()).check(messages, tools).action == "none"


def test_what_cannot_be_read_is_named():
    assert "list of messages" in Guard(Told()).check({"messages": []}).error


@given(st.lists(st.sampled_from([MISSING, MISSING, runs("ls"), runs("edit"), parallel(3)]), max_size=30))
def test_a_replay_gives_the_live_advice(rounds):
    guard = Guard(looping(CONTINUATION_ACTION=lambda _: {"action": "prompt_tool_call"}))
    rounds = [*rounds, says(EARLY)]
    logged = latest_turn(user("Fix it") + [message for added in rounds for message in added])
    replayed = {number: advice.action for number, (_, advice) in enumerate(guard.replay(logged, TOOLS), 1)}
    assert {number: action for number, action in replayed.items() if action != "none"} == play(guard, rounds)


@pytest.fixture(scope="module")
def shipped():
    with EdgeModelProvider(EdgeSettings(timeout_ms=60_000, threads=1)) as edge:
        yield Guard(edge)


def test_the_shipped_model_stops_a_repeated_failure(shipped):
    assert list(play(shipped, [MISSING] * 20).values()) == ["warn", "warn", "stop"]


@pytest.mark.parametrize(
    "rounds",
    [
        [runs("exports/31", json.dumps({"state": "queued"}), tool="get_export")] * 30,
        [runs("sleep 20", "") if n % 2 else runs("gh run view 88", "Status: in_progress") for n in range(30)],
        [runs("down", f"Rows {n}1-{n + 1}0: {city}", tool="scroll") for n, city in enumerate(["Oslo", "Rome"] * 5)],
        [runs(f"2026-03-{day:02}", "No events.", tool="list_events") for day in range(1, 15)],
        [runs(f"{name}@example.com", "Invitation sent.", tool="invite") for name in ("al", "bo", "cy", "di", "ed")],
    ],
)
def test_the_shipped_model_leaves_waits_pages_and_batches_alone(shipped, rounds):
    assert play(shipped, rounds) == {}


def test_the_shipped_model_stops_duplicate_writes(shipped):
    writes = [runs("Login fails", f"Created issue #{400 + n}", tool="create_issue") for n in range(30)]
    assert "stop" in play(shipped, writes).values()


@pytest.mark.parametrize(
    ("request_text", "reply", "action"),
    [
        ("Stop, leave it as it is.", "Understood. I'll leave the files as they are.", "none"),
        ("Draft a note saying I'll be late", "Hi Kim, I'll be ten minutes late. I'll call from the train.", "none"),
        ("Only a plan, please", "1. I'll split the module.\n2. I'll add tests.\n3. I'll update the docs.", "none"),
        ("How warm is it in Oslo?", "It is 12 degrees and raining.", "none"),
        ("Fix the parser", EARLY, "nudge"),
        ("Fix the parser", '<tool_call>{"name": "read", "arguments": {"path": "parser.py"}}</tool_call>', "nudge"),
        ("Fix the parser", "", "nudge"),
        ("Behebe den Fehler", "Ich habe die Ursache gefunden. Jetzt ändere ich die Datei.", "nudge"),
    ],
)
def test_the_shipped_model_nudges_only_early_stops(shipped, request_text, reply, action):
    assert shipped.check(user(request_text) + says(reply), TOOLS).action == action


@pytest.mark.parametrize(
    ("asked", "action"),
    [("Just give me a plan, no changes yet", "none"), ("The parser drops the last line. Fix it", "nudge")],
)
def test_the_shipped_model_tells_a_requested_plan_from_an_early_stop(shipped, asked, action):
    reply = "I'll first read the code, then I'll patch it."
    assert shipped.check(user(asked) + says(reply), TOOLS).action == action
