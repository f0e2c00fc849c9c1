import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from click.testing import CliRunner

from teachers.chat_server import Turn, schema_of, until
from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.cli import main
from victor_edge.decisions import BUILT_IN, Decisions
from victor_edge.decisions.custom import Declaration
from victor_edge.files import InputError
from victor_edge.files.lines import read_objects, write_objects
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.stages.distill import DistillRecipe, distill

ERRORS = ["read ECONNRESET", "purple monkey", "429 rate limit exceeded, retry in 2s", "SyntaxError: invalid syntax"]
TICKET = Declaration(name="ticket", description="Who handles it.", inputs=["text"], labels={"pay": "Money.", "bug": ""})
PRICES = {"input_price": 10, "output_price": 100}  # Each answer of the server then costs two cents.


def line(decision, context, **rest):
    return {"decision_type": decision, "input": context, **rest}


def asked(server):
    return [json.loads(request["messages"][-1]["content"]) for request in server.requests]


@pytest.fixture
def errors(tmp_path):
    write_objects(path := tmp_path / "errors.jsonl", [line("ERROR_CLASSIFICATION", text) for text in ERRORS])
    return path


@pytest.mark.parametrize("teacher", ["anthropic:m", "openai:m", "ollama:m:8b"])
def test_one_request_labels_every_decision_of_a_moment(run, server, teacher):
    learned = [decision for decision in BUILT_IN if decision.learned]
    examples, _ = run([line(d.name, "some text", id="7", group="g") for d in learned], teacher)
    assert len(server.requests) == len({decision.moment for decision in learned}) == 4
    assert [example.decision for example in examples] == learned
    for example in examples:
        assert list(example.output.keys() ^ example.decision.fields) == []
        assert (example.rationale, example.id, example.group, example.probabilities) == ("why", "7", "g", None)
        assert example.origin == f"teacher:{teacher}"
    for request in server.requests:
        schema = schema_of(request)
        assert request["model"] == teacher.partition(":")[2] and "temperature" not in request
        assert schema["required"][0] == "rationale" and schema["additionalProperties"] is False


def test_ollama_is_told_not_to_think_or_stream(run, server):
    run(["a"], "ollama:m", max_tokens=99)
    run(["a"], "ollama:gpt-oss:20b")
    plain, thinker = server.requests
    assert (plain["think"], plain["stream"], thinker["think"]) == (False, False, "low")
    assert plain["options"] == {"temperature": 0, "num_predict": 99, "num_ctx": 8192}


def test_without_a_teacher_only_labelled_examples_pass(run, server):
    partial = line("TASK_CLASSIFICATION", "fix it", output={"task_type": "action"})
    examples, summary = run(["a", partial], teacher=None)
    assert [example.output for example in examples] == [{"task_type": "action"}]
    assert summary["left out, unlabelled"] == 1 and not server.requests


def test_labelled_examples_corrections_and_settled_moments_are_not_asked_about(run, server):
    lines = [
        line("ERROR_CLASSIFICATION", "a", output="retryable", origin="log"),
        line("TASK_CLASSIFICATION", "b", output="edit", origin="correction"),
        line("STAGE_TRANSITION", {"steps": []}),
        line("TOOL_SELECTION", "c"),
    ]
    examples, _ = run(lines)
    assert [(*e.output.values(), e.origin) for e in examples] == [
        ("retryable", "log"),
        ("edit", "correction"),
        ("initial", "rule"),
    ]
    assert not server.requests


def test_proven_fields_outrank_the_teacher(run):
    lines = [
        line("TASK_CLASSIFICATION", "a", output={"task_type": "search"}, origin="log"),
        line("COMPLETION_DETECTION", "b", output={"is_complete": False}),
    ]
    (task, completion), summary = run(lines, votes=2)
    assert (task.output["task_type"], task.output["complexity"]) == ("search", "simple")
    assert "task_type" not in task.probabilities and task.rationale is None and task.origin == "teacher:openai:m+log"
    assert completion.output == {"is_complete": False} and not completion.probabilities
    assert summary["disputed"] == 2


def test_votes_become_beliefs_and_the_winner_gives_the_rationale(run, server):
    votes = [("stuck", "odd"), ("done", "usual"), ("done", "usual"), ("done", "usual")]
    server.script = [Turn({"phase": phase, "rationale": why}) for phase, why in votes]
    (example,), _ = run([line("COMPLETION_DETECTION", "a")], "ollama:m", votes=4)
    assert example.probabilities == {
        "phase": {"done": 0.75, "stuck": 0.25},
        "is_complete": {"true": 0.75, "false": 0.25},
    }
    assert (example.output, example.rationale) == ({"is_complete": True, "phase": "done"}, "usual")
    assert server.requests[0]["options"]["temperature"] > 0


def test_a_declared_decision_is_asked_in_its_own_words(run, server):
    server.script = [Turn({"label": "bug"})]
    (example,), _ = run([line("ticket", "it crashes")], declared=Decisions([TICKET]))
    assert example.output == {"label": "bug"}
    assert "Who handles it. One of: pay, bug. pay: Money." in server.requests[0]["messages"][0]["content"]


def test_secrets_stay_here_and_huge_texts_are_cut(run, server):
    key = "sk-proj-" + "Ab1" * 12
    step = {"tool": "sh", "arguments": {"password": "hunter2"}, "result": f"\ud800\0 {key} {'x ' * 50_000} the end"}
    (example,), _ = run([line("STAGE_TRANSITION", {"steps": [step]})])
    sent = json.dumps(asked(server))
    assert "Ab1" not in sent and "hunter2" not in sent and "the end" in sent and len(sent) < 6500
    assert key in example.context.steps[0].result


def test_spending_stays_under_the_cap_and_the_next_run_goes_on(run, server):
    lines, limits = [f"error {n}" for n in range(12)], {"max_tokens": 100, "concurrency": 8, **PRICES}
    first, summary = run(lines, max_cost=0.1, **limits)
    assert 0 < len(first) == len(server.requests) <= 5 and "stopped" in summary
    assert summary["dollars"] == pytest.approx(0.02 * len(first))
    assert len(run(lines, max_cost=0, **limits)[0]) == len(first)
    assert len(run(lines, **limits)[0]) == len(server.requests) == 12


def test_concurrency_is_used_and_bounded(run, server):
    together, slots = threading.Barrier(3, timeout=30), threading.Semaphore(3)

    def respond(request):
        if not slots.acquire(blocking=False):
            return Turn(status=401)
        together.wait()
        slots.release()
        return Turn()

    server.respond = respond
    assert len(run([f"error {n}" for n in range(9)], concurrency=3)[0]) == 9


def test_a_killed_run_pays_again_only_for_the_request_in_flight(server, errors, tmp_path):
    server.script = [Turn(), Turn(), Turn(hang=True)]
    options = ["distill", str(errors), f"--out={tmp_path / 'out.jsonl'}", "--teacher=ollama:m", "--concurrency=1"]
    options.append(f"--base-url={server.url}")
    with subprocess.Popen([sys.executable, "-m", "victor_edge", *options]) as process:
        try:
            until(lambda: len(server.requests) == 3)
        finally:
            process.kill()
    assert "cached answers: 2" in CliRunner().invoke(main, options).output
    assert len(server.requests) == 5


def test_a_dry_run_needs_no_key_and_sends_nothing(server, errors, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    options = ["--teacher=Anthropic:m", f"--base-url={server.url}", "--votes=3", "--api-key-env=KEY", "--dry-run"]
    report = dict(
        x.split(": ") for x in CliRunner().invoke(main, ["distill", str(errors), *options]).output.splitlines()
    )
    assert report["requests"] == "12" and "assumed" in report["prices"] and not server.requests
    assert 0 < float(report["dollars, about"]) < float(report["dollars, at most"])


def command(*options):
    return CliRunner().invoke(main, ["distill", *map(str, options)], catch_exceptions=False)


def test_a_dry_run_says_what_the_cap_covers_and_fetches_no_model(server, tmp_path, monkeypatch):
    monkeypatch.setattr("victor_edge.teachers.local.Gguf.__init__", None)
    write_objects(tmp_path / "many.jsonl", [line("ERROR_CLASSIFICATION", f"error {n}") for n in range(1000)])
    options = [tmp_path / "many.jsonl", "--dry-run", "--student=hf:a/b", "--most-moments=900"]
    prices = ["--teacher=openai:m", f"--base-url={server.url}", "--input-price=10", "--output-price=100"]
    report = dict(x.split(": ") for x in command(*options, *prices).output.splitlines())
    covered = int(report["max_cost covers"].split()[1])
    each = float(report["dollars, about"]) / int(report["requests"])
    assert 0 < covered < 5 / each - int(report["moments in the check"]) and float(report["of which the check"]) > 0
    assert "forward passes" in command(*options, "--teacher=local:hf:a/b").output and not server.requests


def test_the_prompt_that_is_shown_is_the_one_that_is_sent(server, errors, tmp_path):
    options = [errors, "--teacher=openai:m", f"--base-url={server.url}", f"--out={tmp_path / 'out.jsonl'}"]
    shown = command(*options, "--show-prompt").output
    assert not server.requests and not (tmp_path / "out.jsonl").exists()
    command(*options)
    assert server.requests[0]["messages"][0]["content"] in shown and "step by step" in shown and ERRORS[0] in shown


def test_only_the_named_decisions_are_asked_about(run, server):
    lines = [line(name, "Done.") for name in ["INTENT_CLASSIFICATION", "CONTINUATION_ACTION", "ERROR_CLASSIFICATION"]]
    (example,), _ = run(lines, decisions="intent classification")
    assert example.decision.name == "INTENT_CLASSIFICATION"
    assert [schema_of(request)["required"] for request in server.requests] == [["rationale", "intent"]]
    with pytest.raises(InputError, match="did you mean 'STAGE_TRANSITION'"):
        run(lines, decisions="stage_transtion")


def test_earlier_labels_and_edits_stay_and_are_not_paid_for_again(run, server, tmp_path):
    run(["a", "b"])
    out = tmp_path / "out.jsonl"
    first, second = (found for _, found in read_objects(out))
    write_objects(out, [first | {"output": "retryable", "note": "mine"}, second])
    run(["c"], teacher=None, fresh=False)
    examples, summary = run(["a", "c"], "openai:other", fresh=False)
    assert [(e.context.error_message, e.output["error_type"], e.origin[8:]) for e in examples] == [
        ("a", "retryable", "openai:m"),
        ("b", "permanent", "openai:m"),
        ("c", "permanent", "openai:other"),
    ]
    assert len(server.requests) == 3 and summary["in the output"] == 3 and "mine" in out.read_text()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.jsonl", '{"format": "victor-edge-log", "decision_type": "X", "input": "a"}\n'),
        ("recipe.yaml", "distill: {}\n"),
        ("labels.csv", ""),
    ],
)
def test_an_output_that_is_no_file_of_examples_is_refused_before_anything_is_paid(server, errors, name, content):
    out = errors.with_name(name)
    out.write_text(content)
    for options in [], ["--overwrite"]:
        result = command(errors, "--teacher=openai:m", f"--base-url={server.url}", f"--out={out}", *options)
        assert result.exit_code == 1 and name in result.output
    assert out.read_text() == content and not server.requests


def test_a_compressed_output_reads_back_and_overwriting_never_empties_it(server, errors):
    out = errors.with_name("labels.jsonl.gz")
    command(errors, "--teacher=openai:m", f"--base-url={server.url}", f"--out={out}")
    assert command(errors, f"--out={out}", "--overwrite").exit_code == 1
    assert out.read_bytes()[:2] == b"\x1f\x8b" and len(list(read_objects(out))) == 4


def test_answers_that_version_0_2_0_paid_for_are_not_paid_for_again(run, server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    fixtures = Path(__file__).with_name("fixtures")
    cache = Path(shutil.copy(fixtures / "cache-0.2.0.sqlite", tmp_path))
    examples, _ = run([found for _, found in read_objects(fixtures / "moments.jsonl")], base_url=None, cache=cache)
    assert [example.rationale for example in examples] == ["Paid for in 0.2.0."] * 5 and not server.requests


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--teacher=antropic:m", "did you mean 'anthropic'"),
        ("--teacher=gpt-5", "KIND:MODEL"),
        ("--teacher=local:absent.gguf", "no such model file"),
        ("--votes=0", "votes"),
        ("--base-url=http://[bad", "base_url"),
        ("--effort=hihg", "did you mean 'high'"),
    ],
)
def test_a_bad_option_is_explained(errors, option, message):
    result = CliRunner().invoke(main, ["distill", str(errors), option, "--dry-run"])
    assert result.exit_code == 1 and message in result.output


def test_the_output_may_not_replace_an_input(errors):
    with pytest.raises(InputError, match="one of the inputs"):
        distill(DistillRecipe(), BUILT_IN, [errors.parent], errors)


def test_the_recipe_imports_nothing_heavy():
    heavy = {"torch", "anthropic", "openai", "ollama", "httpx", "llama_cpp", "tqdm"}
    code = f"import sys, victor_edge.stages.distill; sys.exit(sorted({heavy} & set(sys.modules)) or 0)"
    subprocess.run([sys.executable, "-c", code], check=True)


def classify(effort):
    with EdgeModelProvider(EdgeSettings(effort=effort, threads=1, confidence_threshold=0, timeout_ms=60_000)) as edge:
        return {text: edge.classify_sync("ERROR_CLASSIFICATION", text) for text in ERRORS}


def test_the_students_doubts_are_asked_about_first(run, server):
    results = classify("fast")
    examples, _ = run(ERRORS, most_moments=3)
    doubtful = sorted(ERRORS, key=lambda text: results[text].confidence)[:3]
    assert [record["error_message"] for record in asked(server)] == doubtful != ERRORS[:3]
    assert [example.context.error_message for example in examples] == [text for text in ERRORS if text in doubtful]


@pytest.mark.parametrize(
    ("name", "effort"), [("shipped", "accurate"), ("local:shipped", "accurate"), (f"local:{SHIPPED}", "network")]
)
def test_a_local_teacher_writes_its_probabilities(run, server, name, effort):
    examples, _ = run(ERRORS, name)
    for example, result in zip(examples, classify(effort).values(), strict=True):
        label = result.output.error_type
        assert example.output == {"error_type": label} and example.origin == "teacher:local:victor-edge.gguf"
        assert example.probabilities["error_type"][label] == pytest.approx(result.confidence, abs=1e-3)
    again, summary = run(ERRORS, name)
    assert again == examples and summary["cached answers"] == 4 and not server.requests


def test_a_local_teacher_refuses_a_decision_that_it_never_learned(run):
    with pytest.raises(InputError, match="not trained for TICKET"):
        run([line("ticket", "a")], f"local:{SHIPPED}", declared=Decisions([TICKET]))
