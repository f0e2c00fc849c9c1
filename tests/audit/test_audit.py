import json
from datetime import datetime
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner

from logs.chat import fails, runs, says, user
from victor_edge import EdgeSettings, Guard
from victor_edge.audit.page import page
from victor_edge.audit.report import audit
from victor_edge.cli import main
from victor_edge.files import InputError

MISSING = fails("cat settings.toml", "cat: settings.toml: No such file or directory")
STUCK = user("Show the settings") + MISSING * 6 + says("I cannot find the file. Where is it?")
SOUND = [
    *user("Fix the bug in add"),
    *runs("calc.py", "def add(a, b): return a - b", tool="Read"),
    *fails("pytest", "1 failed: assert add(1, 2) == 3"),
    *runs("calc.py", "Edited.", tool="Edit"),
    *runs("pytest", "1 passed"),
    *says("Fixed: add subtracted its arguments. The tests pass."),
]


@pytest.fixture
def log(tmp_path):
    def write(*conversations, **record):
        lines = [json.dumps({"messages": messages} | record) for messages in conversations]
        (tmp_path / "log.jsonl").write_text("\n".join(lines))
        return [tmp_path / "log.jsonl"]

    return write


def test_a_sound_run_has_a_timeline_and_no_findings(log):
    (run,) = audit(log(SOUND)).runs
    assert run.findings == []
    assert run.stages[0][::2] == ["reading", "execution", "reply"]


def test_a_call_in_both_a_loop_and_a_retry_is_wasted_once(log):
    report = audit(log(STUCK))
    (run,) = report.runs
    loop, retry = run.findings
    assert report.figures()[2].note == f"5 calls wasted, {len(loop.wasted)} of them in loops"
    assert (loop.kind, list(loop.steps), max(loop.flagged)) == ("loop", [1, 2, 3, 4, 5, 6], 6)
    assert (retry.kind, retry.wasted, run.wasted) == ("retry", {2, 3, 4, 5, 6}, 5)


def test_it_shows_what_the_guard_would_have_done(log, open_edge):
    guard, messages, live = Guard(open_edge()), user("Show the settings"), []
    for step in range(1, 13):
        messages += MISSING
        advice = guard.check(messages)
        if advice.message and "stop" not in [action for _, action in live]:
            live.append((step, advice.action))
            messages += user(advice.message)
    ((_, loop),) = audit(log(user("Show the settings") + MISSING * 12)).findings("loop")
    assert [(step, advice.action) for step, advice in loop.guard] == live
    assert max(loop.flagged) == 12


def test_a_loop_goes_on_across_continue(root):
    (run,) = audit([root / "tests/logs/cases/claude-loop-across-continue.jsonl"]).runs
    assert [finding.kind for finding in run.findings].count("loop") == 1


def test_a_batch_is_no_waste_when_redacted(log):
    invitations = [runs(f"{name}@example.com", "Sent.", tool="invite") for name in ("al", "bo", "cy", "di", "ed")]
    report = audit(log(user("Invite the team") + [message for sent in invitations for message in sent] + says("Done.")))
    assert report.wasted == 0


def test_errors_are_grouped_whatever_their_paths_and_numbers(log):
    def traceback(module, line):
        return f'Exit code 1\nTraceback (most recent call last):\n  File "a.py", line {line}\nKeyError: {module!r}'

    first = user("Go") + fails("python a.py", traceback("host", 3)) + fails("ls", "Exit code 2\nls: permission denied")
    second = user("Run") + fails("python b.py", traceback("port", 71)) + MISSING
    third = user("Read") + fails("cat /srv/b.txt", "cat: /srv/b.txt: No such file or directory") + MISSING
    report = audit(log(first, second, third))
    assert [(error.count, error.line, list(error.runs)) for error in report.errors] == [
        (3, "cat: settings.toml: No such file or directory", [2, 3]),
        (2, "KeyError: 'host'", [1, 2]),
    ]
    assert report.failed_calls == 6
    assert "3 times in 2 runs" in report.next_steps()[0]


def claude_log(folder, name, date):
    usage = {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": 40}
    messages = [{"role": "user", "content": name}, {"role": "assistant", "content": "It is 4.", "usage": usage}]
    records = [{"type": m["role"], "sessionId": name, "timestamp": date, "message": m} for m in messages]
    (folder / f"{name}.jsonl").write_text("\n".join(map(json.dumps, records)))


def test_json_names_each_runs_file_id_date_and_tokens_since_a_date(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    claude_log(tmp_path, "old", "2026-01-05T10:00:00Z")
    claude_log(tmp_path, "new", "2026-03-05T10:00:00Z")
    result = CliRunner().invoke(main, ["audit", ".", "--json", "--since", "2026-02-01"])
    (run,) = json.loads(result.stdout)["runs"]
    assert (run["file"], run["id"], run["date"][:10]) == ("new.jsonl", "new", "2026-03-05")
    assert (run["input_tokens"], run["output_tokens"]) == (1000, 40)
    assert not (tmp_path / "audit.html").exists()
    with pytest.raises(InputError, match="since 2026-04-01"):
        audit([tmp_path], since=datetime(2026, 4, 1))


def test_only_an_audits_page_is_replaced(log, tmp_path):
    (tmp_path / "index.html").write_text("<p>Mine</p>")
    for name, status in [("index.html", 1), ("a.html", 0), ("a.html", 0)]:
        result = CliRunner().invoke(main, ["audit", str(log(SOUND)[0]), "--out", str(tmp_path / name)])
        assert bool(result.exit_code) == bool(status)
    assert (tmp_path / "index.html").read_text() == "<p>Mine</p>"


def test_a_stop_on_announced_work_is_early_unless_the_user_interrupted(log):
    announced = SOUND[:3] + says("I see the bug. Now let me fix it:")
    stopped, interrupted = audit(log(announced, announced + user("[Request interrupted by user]"))).runs
    assert [finding.kind for finding in stopped.findings] == ["stop"]
    assert interrupted.findings == []


def test_a_stop_that_the_user_denies_needs_no_model(log):
    ((_, finding),) = audit(log(SOUND + user("It still fails"))).findings("stop")
    assert (finding.confidence, finding.next_message, list(finding.steps)) == (None, "It still fails", [3, 4, 5])


def test_unused_tools_are_those_offered(log):
    report = audit(log(SOUND, tools=["Read", "browse", "bash"]))
    assert report.unused == ["browse"] and report.next_steps()[-1].startswith("No run used browse.")


def test_no_guess_passes_for_the_models_answer(log):
    with pytest.raises(InputError, match="needs the model"):
        audit(log(STUCK), EdgeSettings(enabled=False))


def test_a_filter_that_fails_is_not_reported_as_saving_nothing(log, tmp_path):
    with pytest.raises(InputError, match=r"TOOL_SELECTION.*absent\.gguf"):
        audit(log(SOUND), EdgeSettings(retriever=tmp_path / "absent.gguf"), catalog=["bash", "browse"])


def test_a_replay_outwaits_the_agents_deadline(log):
    hurried = EdgeSettings(timeout_ms=0.001, effort="network")
    report = audit(log(SOUND), hurried, catalog=["bash", "browse"])
    assert len(report.runs) == len(report.savings) == 1


def test_a_replay_stays_out_of_the_decision_log(log, tmp_path):
    assert audit(log(STUCK), EdgeSettings(log=tmp_path / "decisions.jsonl")).runs
    assert not (tmp_path / "decisions.jsonl").exists()


def test_transcript_text_stays_text(log):
    markup = "\"'></pre><script>alert(1)</script><img src=x onerror=alert(1)>"
    messages = user(markup) + runs(markup, markup, True, markup) * 4 + says(markup) + user(f"Still broken {markup}")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda name, attributes: tags.extend([name, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed(page(audit(log(messages, id=markup, agent=markup, tools=[markup + "2"]))))
    assert not {"script", "img", "src", "onerror"} & set(tags)
    assert texts.count(markup) > 4


def test_the_command_prints_a_summary_and_writes_a_redacted_page(log, tmp_path):
    (catalog := tmp_path / "tools.json").write_text(json.dumps([{"name": "bash"}, {"name": "browse"}]))
    arguments = [*log(user("I am kim@example.com") + STUCK[1:]), "--out", tmp_path / "a.html", "--catalog", catalog]
    result = CliRunner().invoke(main, ["audit", *map(str, arguments)])
    assert result.stdout.startswith("1 run, 6 tool calls, 5 wasted (83.3%)")
    assert "of 2 offered" in result.stdout and "Cost with prompt caching" in result.stdout
    assert "I am [email]" in (tmp_path / "a.html").read_text()
