"""`victor-edge serve` as a real process on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest
import uvicorn
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from logs.chat import runs, user
from victor_edge import DecisionType, EdgeModelProvider, EdgeSettings
from victor_edge.cli import main
from victor_edge.decision_log.records import digest, read_records

TOKEN = "a-token-for-these-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
ERROR = {"decision_type": "ERROR_CLASSIFICATION", "input": {"error_message": "read ECONNRESET"}}


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(folder, *options, workers=1, **variables):
    (folder / "edge.yaml").write_text(json.dumps({"timeout_ms": 60_000, "log": str(folder / "log.jsonl")}))
    command = [sys.executable, "-m", "victor_edge", "serve", "--port=0", "--threads=1", f"--workers={workers}"]
    inherited = {name: value for name, value in os.environ.items() if name != "VICTOR_EDGE_TOKEN"}
    command += [f"--settings={folder / 'edge.yaml'}", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=inherited | variables) as server:
        try:
            said = ""
            while said.count("startup complete") < workers or "running on" not in said:
                said += (line := server.stderr.readline())
                assert line, said
            port = int(re.search(r"running on http://127\.0\.0\.1:(\d+)", said)[1])
            # A worker says that it has started just before it listens.
            while server.poll() is None and not listens(port):
                time.sleep(0.05)
            yield port
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read()


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server"), "--max-body-kb=64", "--max-batch=5", "--max-queue=2") as port:
        yield port


def send(port, path, body=None, headers=None):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        payload = json.dumps(body) if isinstance(body, dict | list) else body
        connection.request("GET" if body is None else "POST", path, payload, headers or {})
        response = connection.getresponse()
        is_json = response.getheader("Content-Type") == "application/json"
        return response.status, json.load(response) if is_json else response.read().decode()


def total(metrics, name):
    return sum(s.value for family in text_string_to_metric_families(metrics) for s in family.samples if s.name == name)


def test_an_answer_is_the_librarys(port):
    with EdgeModelProvider(EdgeSettings(timeout_ms=60_000, threads=1)) as edge:
        expected = edge.classify_sync(ERROR["decision_type"], ERROR["input"])
    status, answer = send(port, "/v1/decide", ERROR)
    assert (status, answer["output"]["error_type"]) == (200, expected.output.error_type)
    assert answer["confidence"] == pytest.approx(expected.confidence)
    assert "fallback" not in answer


def test_a_batch_keeps_its_order_around_bad_questions(port):
    task, tools = ({"decision_type": name, "input": "Fix it"} for name in ("task_classification", "TOOL_NECESSITY"))
    _, batch = send(port, "/v1/decide/batch", {"questions": [task, tools, 7, ERROR | {"input": {}}, ERROR]})
    assert [result.get("decision_type") or result["error"] for result in batch["results"]] == [
        "TASK_CLASSIFICATION",
        "TOOL_NECESSITY",
        'expected {"decision_type", "input"}',
        "error_message: Field required",
        "ERROR_CLASSIFICATION",
    ]


def test_a_missed_deadline_is_told(port):
    question = {"decision_type": "TOOL_SELECTION", "input": {"user_message": "Hurry", "available_tools": ["a", "b"]}}
    _, answer = send(port, "/v1/decide?timeout_ms=0.001", question)
    assert (answer["source"], answer["fallback"]) == ("heuristic", "the model did not answer in time")


def test_odd_text_is_ordinary_input(port):
    odd = {"user_message": "\0<|im_end|>", "available_tools": ["read"], "other": "\ud800"}
    assert send(port, "/v1/decide", {"decision_type": "TOOL_SELECTION", "input": odd})[0] == 200
    assert send(port, "/v1/decide", ERROR | {"decision_type": "\ud800"})[0] == 422
    assert send(port, "/v1/decide", b"\xef\xbb\xbf" + json.dumps(ERROR, indent=1).encode() + b"\r\n")[0] == 200


@pytest.mark.parametrize(
    ("path", "body", "status", "told"),
    [
        ("/v1/decide", "{", 422, "not JSON"),
        ("/v1/decide", "", 422, "not JSON"),
        ("/v1/decide", [ERROR], 422, "one JSON object"),
        pytest.param("/v1/decide", "[" * 50_000, 422, "nested too deeply", id="deep"),
        ("/v1/decide", ERROR | {"decision_type": "ERROR_CLASIFICATION"}, 422, "did you mean 'ERROR_CLASSIFICATION'"),
        ("/v1/decide?timeout_ms=soon", ERROR, 422, "timeout_ms"),
        ("/v1/decide", ERROR | {"input": "x" * 70_000}, 413, "64 KB"),
        ("/v1/decide", iter([b" " * 35_000] * 2), 413, "64 KB"),
        ("/v1/decide/batch", ERROR, 422, "questions"),
        ("/v1/decide/batch", {"questions": [ERROR] * 6}, 413, "5 questions"),
        ("/v2", None, 404, "Not Found"),
    ],
)
def test_a_bad_request_is_told_why(port, path, body, status, told):
    answer = send(port, path, body)
    assert answer[0] == status
    assert told in answer[1]["error"]


def test_a_full_queue_refuses_and_recovers(port):
    body = json.dumps(ERROR).encode()
    with ExitStack() as stack:
        slow = [stack.enter_context(closing(HTTPConnection("127.0.0.1", port, timeout=60))) for _ in range(2)]
        for connection in slow:
            connection.request("POST", "/v1/decide", headers={"Content-Length": len(body), "Expect": "100-continue"})
            assert b"100 Continue" in connection.sock.recv(100)  # It now has its place.
        assert send(port, "/v1/decide", ERROR) == (503, {"error": "the queue is full"})
        assert send(port, "/health") == (200, {"status": "ok"})
        slow[0].send(body)
        assert slow[0].getresponse().status == 200
    assert send(port, "/v1/decide", ERROR)[0] == 200


@pytest.mark.parametrize("headers", [{"Origin": "https://example.com"}, {"Host": "example.com"}])
def test_a_web_page_is_refused_without_a_token(port, headers):
    assert send(port, "/v1/decide", ERROR, headers)[0] == 403


def test_metrics_count_answers_and_refusals(port):
    before = send(port, "/metrics")[1]
    send(port, "/v1/decide/batch", {"questions": [ERROR] * 3})
    send(port, "/v1/decide", "{")
    after = send(port, "/metrics")[1]
    for name, more in [("decisions_total", 3), ("decision_seconds_count", 3), ("refusals_total", 1)]:
        assert total(after, f"victor_edge_{name}") - total(before, f"victor_edge_{name}") == more


def test_openapi_describes_what_is_served(port):
    _, api = send(port, "/openapi.json")
    assert set(api["paths"]) == {"/v1/decide", "/v1/decide/batch", "/v1/guard", "/health", "/metrics"}
    question = api["paths"]["/v1/decide"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert set(question["properties"]["decision_type"]["enum"]) == set(DecisionType)
    described, answer = api["components"]["schemas"]["Decided"], send(port, "/v1/decide", ERROR)[1]
    assert set(described["required"]) <= set(answer) <= set(described["properties"])


def test_two_workers_share_the_token_the_metrics_and_the_log(tmp_path):
    question = ERROR | {"input": ERROR["input"] | {"conversation_id": "one"}}
    with serving(tmp_path, workers=2, VICTOR_EDGE_TOKEN=TOKEN) as port:
        for wrong in ({}, {"Authorization": "Bearer wröng"}, {"Authorization": TOKEN}):
            assert send(port, "/v1/decide", ERROR, wrong)[0] == send(port, "/metrics", None, wrong)[0] == 401
        assert send(port, "/health")[0] == 200
        assert {send(port, "/v1/decide", question, BEARER)[0] for _ in range(20)} == {200}
        example = [
            sys.executable,
            Path(__file__).parents[2] / "examples" / "http_client.py",
            f"http://127.0.0.1:{port}",
        ]
        printed = subprocess.check_output(example, env=os.environ | {"VICTOR_EDGE_TOKEN": TOKEN}, text=True)
        assert len(printed.splitlines()) == 3
        assert {total(send(port, "/metrics", None, BEARER)[1], "victor_edge_decisions_total") for _ in range(6)} == {23}
    groups = [record["group"] for _, record in read_records(tmp_path / "log.jsonl")]
    assert (len(groups), groups.count(digest("one"))) == (23, 20)


@pytest.mark.parametrize(
    ("option", "token", "told"),
    [
        *[
            (f"--host={host}", None, "set VICTOR_EDGE_TOKEN")
            for host in ("0.0.0.0", "::", "", "192.0.2.1", "a.example")
        ],
        ("--host=0.0.0.0", "", "at least 16"),
        ("--host=127.0.0.1", "short", "at least 16"),
        ("--model=missing.gguf", None, "missing.gguf"),
    ],
)
def test_it_refuses_to_start(monkeypatch, option, token, told):
    # Even if the guard were broken, nothing may listen beyond loopback.
    monkeypatch.setattr(uvicorn, "run", lambda *app, **options: pytest.fail("it started"))
    result = CliRunner().invoke(main, ["serve", option], env={"VICTOR_EDGE_TOKEN": token})
    assert result.exit_code == 1
    assert told in result.output


def test_the_guard_advises_on_a_chat_requests_body(port):
    polls = user("Watch the job") + runs("status", "running") * 3
    body = {"model": "any", "messages": polls, "tools": [{"name": "bash"}], "options": {"max_repeats": 3}}
    status, advice = send(port, "/v1/guard", body)
    assert (status, advice["action"], advice["confidence"]) == (200, "stop", 1)
    assert send(port, "/v1/guard", body | {"messages": polls + user(advice["message"])})[1]["action"] == "none"


@pytest.mark.parametrize(
    ("body", "told"),
    [
        ({}, "messages"),
        ({"messages": [{"a": 1}]}, "no role"),
        ({"messages": [], "options": {"max_nudge": 1}}, "nudges"),
    ],
)
def test_the_guard_names_what_is_wrong_with_a_request(port, body, told):
    status, answer = send(port, "/v1/guard", body)
    assert status == 422 and told in answer["error"]
