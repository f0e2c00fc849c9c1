import json
import random

import pytest
from click.testing import CliRunner

from teachers.chat_server import Turn, schema_of
from victor_edge.cli import main
from victor_edge.decisions import BUILT_IN
from victor_edge.files.examples import read_examples
from victor_edge.files.lines import write_objects
from victor_edge.llm.excerpt import show
from victor_edge.teachers.check import CHECK_EXAMPLES, Pair, PoorTeacher, judge

CHECKS = list(read_examples([CHECK_EXAMPLES]))
MOMENTS = [{"decision_type": d.name, "input": f"unlabelled {n}"} for d in BUILT_IN if d.learned for n in range(7)]
ERRORS = [f"error {n}" for n in range(30)]
STAGE_OF_TOOL = {"read_file": "reading", "edit": "execution", "write_file": "execution", "update_plan": "planning"}


def teacher(accuracy, **overrides):
    """Knows the check's labels, and gets each field right that often. An override answers a field from the record."""
    known = {}
    for example in CHECKS:
        known.setdefault(show(example.context), {}).update(example.output)

    def respond(request):
        record, values = request["messages"][-1]["content"], {}
        for field, schema in schema_of(request)["properties"].items():
            right = known.get(record, {}).get(field)
            if field in overrides:
                values[field] = overrides[field](record)
            elif right is not None and random.Random(record + field).random() < accuracy:
                values[field] = {x: x in right for x in schema["properties"]} if isinstance(right, list) else right
            elif right is not None and "enum" in schema:
                values[field] = next(label for label in schema["enum"] if label != right)
        return Turn(values)

    return respond


def by_keywords(default, **labels):
    return lambda record: next((label for label, word in labels.items() if word in record.lower()), default)


KEYWORDS = {
    "task_type": by_keywords("analysis", action="fix", generation="write", search="where", edit="change"),
    "phase": by_keywords("working", done="done", stuck="can't"),
    "intent": by_keywords("completion", asking_input="?", continuation="i'll"),
    "action": by_keywords("finish", return_to_user="?", prompt_tool_call="i'll"),
    "error_type": by_keywords("permanent", transient="429", retryable="reset"),
    "stage": by_keywords("execution", verification="test", reading="read", planning="plan"),
}


def stage_by_tool(record):
    return STAGE_OF_TOOL.get(json.loads(record)["steps"][-1].get("tool"), "execution")


def asked_about_the_rest(server):
    return any("unlabelled" in request["messages"][-1]["content"] for request in server.requests)


@pytest.mark.parametrize(
    ("respond", "named"),
    [
        (lambda request: Turn(), "all decisions"),
        (teacher(1, **KEYWORDS), "all decisions"),
        (teacher(1, stage=stage_by_tool), "STAGE_TRANSITION"),
    ],
)
def test_a_crude_teacher_is_stopped_before_the_rest_is_paid_for(run, server, tmp_path, respond, named):
    server.respond = respond
    with pytest.raises(PoorTeacher, match=named):
        run(MOMENTS, check=True, concurrency=4)
    assert not asked_about_the_rest(server) and not (tmp_path / "out.jsonl").exists()


def test_a_good_teacher_is_let_through_and_its_check_is_cached_and_never_written(run, server):
    server.respond = teacher(0.92)
    examples, summary = run(MOMENTS, check=True, concurrency=4)
    assert len(examples) == len(MOMENTS) and summary["check"].startswith("not shown to be worse")
    assert asked_about_the_rest(server) and "student's agreement with the teacher" in summary
    paid = len(server.requests)
    run(MOMENTS, check=True)
    assert len(server.requests) == paid


def test_the_command_fails_unless_the_check_is_skipped(server, tmp_path):
    write_objects(tmp_path / "in.jsonl", [{"decision_type": "ERROR_CLASSIFICATION", "input": x} for x in ERRORS])
    options = ["distill", str(tmp_path / "in.jsonl"), f"--out={tmp_path / 'out.jsonl'}", "--teacher=openai:m"]
    options.append(f"--base-url={server.url}")
    stopped = CliRunner().invoke(main, options)
    assert stopped.exit_code == 1 and "worse than the student" in stopped.output
    assert "labelled: 30" in CliRunner().invoke(main, [*options, "--no-check"]).output


def test_the_check_counts_against_the_cap(run, server):
    examples, summary = run(ERRORS, check=True, max_cost=0.1, max_tokens=100, input_price=10, output_price=100)
    assert not examples and "stopped" in summary and 0 < summary["dollars"] <= 0.1


def own_labels(origin):
    return [
        {"decision_type": "ERROR_CLASSIFICATION", "input": f"SyntaxError in {'x' * n}", "output": "permanent"} | origin
        for n in range(1, 25)
    ]


def test_enough_gold_labels_of_ones_own_replace_ours(run, server, tmp_path):
    write_objects(tmp_path / "gold.jsonl", own_labels({"origin": "gold"}))
    examples, summary = run(ERRORS, check=True, gold=[tmp_path / "gold.jsonl"])
    assert len(examples) == 30 and "teacher 100%" in summary["check"] and len(server.requests) == 54


@pytest.mark.parametrize("origin", ["correction", "teacher:openai:m", "recovered"])
def test_labels_that_flatter_a_teacher_do_not_replace_ours(run, origin):
    with pytest.raises(PoorTeacher):
        run([*ERRORS, *own_labels({"origin": origin})], check=True)


def test_a_teacher_as_good_as_the_student_is_seldom_stopped():
    rng, stopped = random.Random(0), 0
    for _ in range(40):
        try:
            judge("t", [Pair(example, rng.random() < 0.9, rng.random() < 0.9) for example in CHECKS])
        except PoorTeacher:
            stopped += 1
    assert stopped <= 1


def test_the_check_examples_cover_every_label_that_a_teacher_may_be_asked_for():
    for decision in (decision for decision in BUILT_IN if decision.learned):
        for question in decision.headline_questions:
            given = {example.labels[question.name] for example in CHECKS if example.decision is decision}
            assert given == set(question.labels) - {"initial"}
