"""Model-written logs in the shapes that agents save today, each with its right reading."""

import json
import shutil
from pathlib import Path

import pytest

from victor_edge.budget.outcomes import read_outcomes
from victor_edge.logs.reading import read_logs
from victor_edge.logs.skipped import Skipped
from victor_edge.logs.turn import joined
from victor_edge.stages.collect import collect

CASES = Path(__file__).parent / "cases"


def read(*paths):
    found = list(read_logs([CASES / path for path in paths], skipped := Skipped()))
    assert skipped.lines() == []
    return found


def turns(*paths):
    return [turn for transcript in read(*paths) for turn in transcript.turns]


def records(name):
    return [json.loads(line) for line in (CASES / name).read_text().splitlines()]


def saved(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def denied(lines):
    return [line["input"]["response"] for line in lines if line.get("origin") == "user_contradicted"]


READINGS = {
    "anthropic-server-tool.json": [("Who won last night?", ["web_search"], "The home side.")],
    "atif.json": [("Run the tests", ["bash"], None)],
    "bedrock-converse.json": [("Weather in Oslo?", ["weather"], "Rain.")],
    "claude-duplicate-uuid.jsonl": [("Run the linter", ["Bash"], "It is clean.")],
    "claude-queued.jsonl": [
        ("Explain what retry.py does", ["Read"], None),
        ("Also look up today's release notes online", ["WebSearch"], "Here are both."),
    ],
    "claude-sidecars": [("List my open tickets", [], "You have two.")],
    "claude-stream-json.jsonl": [("", ["Bash"], "One file.")],
    "codex-code-mode.jsonl": [("Run the tests", ["exec_command"], "They did not start.")],
    "codex-injected.jsonl": [
        ("Rename the helper", [], "Formatted."),
        ("That didn't work, the import is broken", [], "Fixed the import."),
    ],
    "codex-item-kinds.jsonl": [
        ("What is the newest stable kernel?", ["web_search"], "It is on kernel.org."),
        ("List the folder", ["local_shell"], "One file."),
        ("Open a ticket", ["mcp__tracker__create"], "Opened."),
    ],
    "cursor-redacted.jsonl": [("Tidy the imports", ["Read"], None)],
    "gemini-jsonl.jsonl": [("List the folder", ["list_directory"], "One file.")],
    "langchain-messages.json": [("Weather in Oslo?", ["weather"], "Rain.")],
    "opencode-v1-abort.json": [("Run the tests", [], None)],
    "opencode-v2.json": [("Run the tests", ["shell"], None)],
    "openhands-v1": [("Run the tests", ["terminal"], None)],
    "otel-genai-messages.json": [("Weather in Oslo?", ["weather"], None)],
    "responses-builtin.json": [("What's on my calendar?", ["list_events", "shell"], "Two events.")],
}


@pytest.mark.parametrize("name", READINGS)
def test_requests_tools_and_replies(name):
    assert [(turn.request, turn.tools, turn.reply) for turn in turns(name)] == READINGS[name]


@pytest.mark.parametrize(
    ("name", "result", "failed"),
    [
        ("atif.json", "2 passed", None),
        ("claude-persisted.jsonl", "cc main.c", None),
        ("claude-stream-json.jsonl", "a.py", None),
        ("codex-code-mode.jsonl", "Script failed\nWall time 0.2 seconds\nOutput:\n\nScript error:\nthe command", True),
        ("gemini-jsonl.jsonl", "a.py", None),
        ("opencode-v2.json", "2 passed", None),
        ("openhands-v1", "1 failed", True),
        ("responses-builtin.json", "two events", None),
    ],
)
def test_results(name, result, failed):
    step = turns(name)[0].steps[0]
    assert (step.result.removesuffix(" could not start"), step.is_error) == (result, failed)


@pytest.mark.parametrize(
    ("name", "errors"),
    [
        ("codex-error.jsonl", ["The allowance for this week is used up."]),
        ("cursor-redacted.jsonl", ["The model's provider is overloaded"]),
        ("opencode-v1-abort.json", []),
        ("pi-branch.jsonl", []),
    ],
)
def test_a_providers_error_is_one_and_the_users_escape_is_none(name, errors):
    last = turns(name)[-1]
    assert last.interrupted and last.errors == errors


def test_hidden_thinking_is_not_said():
    assert [step.text for step in turns("cursor-redacted.jsonl")[0].steps] == [None, "I'll sort them next."]


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        ("claude-rewind.jsonl", "I changed the rounding in total()."),
        ("codex-rollback.jsonl", "The sort is fixed."),
        ("pi-branch.jsonl", "The sort is fixed."),
    ],
)
def test_a_denial_after_a_rewind_is_about_the_reply_that_the_user_saw(collected, name, reply):
    assert denied(collected(CASES / name)) == [reply]
    assert turns(name)[-1].previous_reply == reply


def test_a_rewind_is_followed_through_bookkeeping(collected, tmp_path):
    lines = records("claude-rewind.jsonl")
    lines.insert(4, {"type": "system", "sessionId": "s1", "uuid": "n1", "parentUuid": "a1"})
    lines[5]["parentUuid"] = "n1"
    assert denied(collected(saved(tmp_path / "log.jsonl", lines))) == ["I changed the rounding in total()."]


def test_a_codex_fork_counts_its_parents_work_once(tmp_path):
    parent, fork = read("codex-fork")
    assert sum(len(turn.tools) for turn in parent.turns + fork.turns) == 6
    assert (fork.id, fork.group, parent.group) == ("fork", "parent", "parent")
    assert (fork.file.name, fork.started.isoformat()) == ("rollout-2-fork.jsonl", "2026-09-01T10:00:00+00:00")
    collect([CASES / "codex-fork"], tmp_path / "out.jsonl", outcomes=tmp_path / "runs.jsonl")
    assert len(list(read_outcomes(tmp_path / "runs.jsonl"))) == 2
    assert len(turns("codex-fork/rollout-2-fork.jsonl")) == 2


def test_a_fork_that_is_collected_before_its_parent_adds_no_run_twice(tmp_path):
    for log in sorted((CASES / "codex-fork").iterdir(), reverse=True):
        collect([log], tmp_path / "out.jsonl", outcomes=tmp_path / "runs.jsonl")
    assert sorted(run.calls for run in read_outcomes(tmp_path / "runs.jsonl")) == [1, 5]


def test_a_claude_fork_counts_once_and_may_deny_what_it_inherited(collected, tmp_path):
    lines = records("claude-rewind.jsonl")
    parent = saved(tmp_path / "a.jsonl", lines[:4])
    fork = saved(tmp_path / "b.jsonl", [line | {"sessionId": "s2"} for line in lines[:2] + lines[4:]])
    assert [(len(found.turns), found.group) for found in read(parent, fork)] == [(2, "s1"), (1, "s1")]
    assert denied(collected(parent, fork)) == ["I changed the rounding in total()."]


def test_compressed_codex_sessions_are_read():
    assert len(read("codex-zst")) == 2


def test_continue_does_not_hide_a_loop(collected):
    (whole,) = joined(turns("claude-loop-across-continue.jsonl"))
    assert whole.tools == ["Read"] * 5
    lines = collected(CASES / "claude-loop-across-continue.jsonl")
    assert [len(line["input"]["steps"]) for line in lines if line["decision_type"] == "LOOP_DETECTION"][-1] == 5


@pytest.mark.parametrize("name", ["five-deletes.jsonl", "five-invitations.jsonl"])
def test_different_calls_stay_different_when_redacted(name):
    assert len({str(step.arguments) for step in turns(name)[0].steps if step.tool}) == 5


def test_pi_before_entries_had_ids(tmp_path):
    lines = [{k: v for k, v in line.items() if k not in ("id", "parentId")} for line in records("pi-branch.jsonl")]
    lines.insert(1, {"type": "thinking_level_change", "thinkingLevel": "high"})
    found = turns(saved(tmp_path / "old.jsonl", lines))
    assert [turn.reply for turn in found] == ["The sort is fixed.", "The docstring is added.", None]


def test_gemini_patches_and_a_resumed_copy(tmp_path):
    answer = [{"functionResponse": {"response": {"output": "b.py"}}}]
    patch = {"$patch": {"id": "m2", "toolCalls": [{"id": "k1", "result": answer}], "removeIds": ["m4"]}}
    log = saved(tmp_path / "a.jsonl", [*records("gemini-jsonl.jsonl"), patch])
    (turn,) = turns(log, shutil.copy(log, tmp_path / "b.jsonl"))
    assert [step.result for step in turn.steps] == ["b.py"]


@pytest.mark.parametrize("exporter", ["console", "otlp"])
def test_spans_that_repeat_a_conversation_give_it_once(tmp_path, exporter):
    ask, call = json.loads((CASES / "otel-genai-messages.json").read_text())
    result = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "k1", "response": "rain"}]}
    reply = {"role": "assistant", "parts": [{"type": "text", "content": "Rain."}]}
    spans = [{"http.method": "GET"}] + [
        {"gen_ai.input.messages": json.dumps(sent), "gen_ai.output.messages": json.dumps([answer])}
        for sent, answer in [([ask], call), ([ask, call, result], reply)]
    ]
    if exporter == "console":
        text = "\n".join(json.dumps({"context": {"trace_id": "7"}, "attributes": span}, indent=4) for span in spans)
    else:
        pairs = [[{"key": key, "value": {"stringValue": value}} for key, value in span.items()] for span in spans]
        listed = [{"traceId": "7", "attributes": attributes} for attributes in pairs]
        text = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": listed}]}]})
    (tmp_path / "spans.json").write_text(text)
    (turn,) = turns(tmp_path)
    assert (turn.tools, turn.steps[0].result, turn.reply) == (["weather"], "rain", "Rain.")


def test_the_lines_of_one_response_are_parallel_and_their_tokens_count_once(tmp_path):
    ask, call, result = records("claude-duplicate-uuid.jsonl")[:3]
    lines = [ask]
    for n, response in enumerate(["m1", "m1", "m2"]):
        usage = {"input_tokens": 1, "cache_read_input_tokens": 99, "output_tokens": 10 * n}
        lines.append(call | {"uuid": f"a{n}", "message": call["message"] | {"id": response, "usage": usage}})
        lines.append(result | {"uuid": f"r{n}"})
    (turn,) = turns(saved(tmp_path / "log.jsonl", lines))
    assert (turn.input_tokens, turn.output_tokens) == (200, 30)
    assert [step.batch for step in turn.steps] == [1, 1, 2]
