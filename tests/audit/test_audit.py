import json
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner

from logs.chat import fails, runs, says, user
from victor_edge import EdgeSettings
from victor_edge.audit.judge import may_be_loop
from victor_edge.audit.page import page
from victor_edge.audit.report import audit
from victor_edge.cli import main
from victor_edge.decisions.history import StepsContext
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
    (run,) = audit(log(STUCK)).runs
    loop, retry = run.findings
    assert (loop.kind, list(loop.steps), max(loop.flagged)) == ("loop", [1, 2, 3, 4, 5, 6], 6)
    assert (retry.kind, retry.wasted, run.wasted) == ("retry", {2, 3, 4, 5, 6}, 5)


def test_calls_without_logged_arguments_are_told_apart_by_their_results():
    def reads(numbers):
        return StepsContext(
            steps=[{"tool": "read", "result": f"[File: f{n}.py] [Size: 8 bytes] x = {n}"} for n in numbers]
        )

    assert not may_be_loop(reads(range(6)))
    assert may_be_loop(reads([1] * 6))


def test_a_stop_on_announced_work_is_early_unless_the_user_interrupted(log):
    announced = SOUND[:3] + says("I see the bug. Now let me fix it:")
    stopped, interrupted = audit(log(announced, announced + user("[Request interrupted by user]"))).runs
    assert [finding.kind for finding in stopped.findings] == ["stop"]
    assert interrupted.findings == []


def test_a_stop_that_the_user_denies_needs_no_model(log):
    ((_, finding),) = audit(log(SOUND + user("It still fails"))).findings("stop")
    assert (finding.confidence, finding.next_message, list(finding.steps)) == (None, "It still fails", [3, 4, 5])


def test_unused_tools_are_those_offered(log):
    assert audit(log(SOUND, tools=["Read", "browse", "bash"])).unused == ["browse"]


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
