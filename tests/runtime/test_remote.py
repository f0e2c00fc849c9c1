import json
import math
import os
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest

from teachers.chat_server import Turn, chat_server, until
from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.decisions import BUILT_IN
from victor_edge.llm.clients.failures import Unusable
from victor_edge.llm.excerpt import estimate_tokens
from victor_edge.model import ModelUnavailable
from victor_edge.runtime import remote
from victor_edge.runtime.remote import CloudModel, OllamaModel

ERROR, TOOLS = BUILT_IN["ERROR_CLASSIFICATION"], BUILT_IN["TOOL_SELECTION"]
CLOUDS = ["anthropic:m", "openai:m"]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    with chat_server() as running:
        yield running


def ollama(server, **settings):
    return closing(OllamaModel(EdgeSettings(provider="ollama", model="big", base_url=server.url, **settings)))


def cloud(server, name):
    return closing(CloudModel(EdgeSettings(cloud_fallback=name, cloud_base_url=server.url)))


def answer(model, decision=ERROR, context="it broke", seconds=30):
    ((probabilities, *_),) = model.judge([decision], decision.moment.parse(context), time.monotonic() + seconds)
    return decision.read(probabilities) if decision.learned else probabilities


def token(text, **chances):
    rivals = [{"token": rival, "logprob": math.log(p)} for rival, p in chances.items()]
    return {"token": text, "logprob": math.log(chances.get(text, 1)), "top_logprobs": rivals}


def test_ollama_answers_every_learned_decision_under_a_schema(server):
    with ollama(server, temperature=0.25, max_tokens=200) as model:
        for decision in filter(lambda d: d.learned, BUILT_IN):
            assert model.serves(decision) and isinstance(answer(model, decision), decision.answer)
    assert [load["model"] for load in server.loads] == ["big"] and len(server.requests) == 10
    for request in server.requests:
        assert "rationale" not in request["format"]["properties"] and request["logprobs"]
        assert request["options"]["temperature"] == 0.25 and request["options"]["num_predict"] >= 200


def test_confidence_comes_from_logprobs_and_is_only_chance_without_them(server):
    tokens = [token('{"error_type":"'), token("trans", trans=0.8, perm=0.15, ret=0.05), token('ient"}')]
    server.script = [Turn({"error_type": "transient"}, logprobs=tokens), Turn({"error_type": "transient"})]
    with ollama(server) as model:
        weighed, unweighed = answer(model), answer(model)
    assert (weighed.error_type, weighed.confidence) == ("transient", pytest.approx(0.8))
    assert (unweighed.error_type, unweighed.confidence) == ("transient", pytest.approx(1 / 3, abs=1e-3))


def test_chosen_tools_lead_a_whole_ranking_and_unseen_ones_make_it_unsure(server):
    with cloud(server, "openai:m") as model:
        few = answer(model, TOOLS, {"user_message": "read it", "available_tools": ["ls", "read", "shell"]})
        many = answer(model, TOOLS, {"user_message": "a", "available_tools": [f"tool{n}" for n in range(500)]})
        server.script = [Turn({"tools": ["invented"]})]
        with pytest.raises(Unusable, match="schema"):
            answer(model, TOOLS, {"user_message": "a", "available_tools": ["ls"]})
    assert (few.tools, few.confidence) == (["shell", "read", "ls"], 0.9)
    assert (len(many.tools), many.confidence) == (500, 0)


@pytest.mark.parametrize("status", [404, 500])
def test_the_fallback_model_stands_in_for_one_that_does_not_load(server, status):
    server.respond = lambda request: Turn(status=status if request["model"] == "big" else 200)
    with ollama(server, fallback_model="small") as model:
        answer(model)
    assert [request["model"] for request in server.loads + server.requests] == ["big", "small", "small"]


def test_the_fallback_model_stands_in_for_one_that_crashes(server):
    server.script = [Turn(status=500)]
    with ollama(server, fallback_model="small") as model:
        answer(model)
    assert [request["model"] for request in server.requests] == ["big", "small"]


def test_a_model_that_is_pulled_later_is_picked_up(server, monkeypatch):
    monkeypatch.setattr(remote, "RELOAD_SECONDS", 0)
    server.respond = lambda request: Turn(status=404)
    with ollama(server) as model:
        with pytest.raises(ModelUnavailable, match="ollama pull big"):
            answer(model)
        server.respond = lambda request: Turn()

        def answered():
            with suppress(ModelUnavailable):
                return answer(model)

        assert until(answered).error_type == "permanent"


def test_a_slow_load_outlives_the_decisions_that_time_out(server):
    server.respond = lambda request: Turn(hang=True)
    with ollama(server) as model:
        for _ in range(3):
            with pytest.raises(TimeoutError):
                answer(model, seconds=0.03)
        server.released.set()
        answer(model)
    assert len(server.loads) == len(server.requests) == 1


def test_a_timeout_loads_the_model_again_in_case_it_was_unloaded(server, monkeypatch):
    monkeypatch.setattr(remote, "RELOAD_SECONDS", 0)
    with ollama(server) as model:
        answer(model)
        server.script = [Turn(hang=True)]
        with pytest.raises(TimeoutError):
            answer(model, seconds=0.2)
        until(lambda: len(server.loads) == 2)


def test_a_reply_that_never_ends_cannot_hold_the_caller(server):
    server.script = [Turn(drip=True)]
    with ollama(server) as model, pytest.raises(TimeoutError):
        answer(model, seconds=0.3)


@pytest.mark.parametrize("status", [429, 500, 502, 503])
def test_a_busy_or_broken_server_is_unavailable(server, status):
    server.script = [Turn(status=status, body='{"error": "no"}')]
    with ollama(server) as model:
        with pytest.raises(ModelUnavailable, match=str(status)):
            answer(model)
        assert answer(model).error_type == "permanent"


@pytest.mark.parametrize(
    "turn",
    [
        *[Turn(stop="length"), Turn(text=""), Turn(text="permanent"), Turn({"error_type": "fatal"})],
        *[Turn(status=400), Turn(body='{"error": "runner died"}'), Turn(cut=True)],
    ],
)
def test_a_bad_answer_falls_to_the_rules_and_not_to_the_cloud(server, turn):
    server.script = [turn]
    both = {"base_url": server.url, "cloud_fallback": "openai:m", "cloud_base_url": server.url}
    with EdgeModelProvider(EdgeSettings(provider="ollama", timeout_ms=30_000, **both)) as edge:
        result = edge.classify_sync("ERROR_CLASSIFICATION", "it broke")
    assert result.source == "heuristic" and result.error and len(server.requests) == 1


@pytest.mark.parametrize("name", CLOUDS)
def test_the_cloud_gets_redacted_text_and_states_its_confidence(server, name):
    with cloud(server, name) as model:
        assert not server.requests and not server.loads
        assert answer(model, context="bad key sk-proj-" + "Ab1" * 12).confidence == 0.9
        server.script = [Turn({"confidence": 95})]
        assert answer(model).confidence < 0.34
    assert "Ab1" not in json.dumps(server.requests)


@pytest.mark.parametrize("turn", [Turn(status=429, headers={"Retry-After": "600"}), Turn(status=401)])
def test_the_cloud_is_left_alone_after_it_says_no(server, turn):
    server.script = [turn]
    with cloud(server, "anthropic:m") as model:
        for _ in range(2):
            with pytest.raises(ModelUnavailable, match=str(turn.status)):
                answer(model)
    assert len(server.requests) == 1


def test_a_closed_model_sends_nothing(server):
    with cloud(server, "openai:m") as model:
        pass
    with pytest.raises(ModelUnavailable, match="closed"):
        answer(model)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_answers_and_a_hanging_load_does_not_delay_the_exit(server):
    server.respond = lambda request: Turn(hang=len(server.loads) == 1)
    code = f"""
import os, sys
from victor_edge import EdgeModelProvider, EdgeSettings
edge = EdgeModelProvider(EdgeSettings(provider="ollama", base_url={server.url!r}, confidence_threshold=0))
sys.stdin.readline()
if not os.fork():
    print(edge.classify_sync("ERROR_CLASSIFICATION", "a", timeout_ms=30_000).source, flush=True)
    os._exit(0)
os.wait()
"""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-W", "ignore", "-c", code], text=True, **pipes) as process:
        try:
            until(lambda: server.loads)
            assert process.communicate("\n", timeout=60) == ("model\n", "")
        finally:
            process.kill()


def test_the_provider_turns_to_the_cloud_when_its_model_is_missing(server, tmp_path):
    settings = {"cloud_fallback": "openai:m", "cloud_base_url": server.url, "timeout_ms": 30_000}
    with EdgeModelProvider(EdgeSettings(model=tmp_path / "absent.gguf", **settings)) as edge:
        result = edge.classify_sync("ERROR_CLASSIFICATION", "it broke")
    assert (result.source, result.confidence, result.unsure) == ("cloud", 0.9, False)


@pytest.mark.parametrize("name", CLOUDS)
def test_another_cloud_server_gets_only_the_key_that_is_named_for_it(server, name, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "the-others")
    for variable in None, "OTHER_KEY":
        settings = EdgeSettings(cloud_fallback=name, cloud_base_url=server.url, cloud_api_key_env=variable)
        with closing(CloudModel(settings)) as model:
            answer(model)
    assert " test" not in str(server.headers) and "the-others" in server.headers[1]


def test_a_cloud_model_may_think_aloud_and_lack_json_schema(server):
    thought = Turn(text='<think>Hm.</think>{"error_type": "transient", "confidence": 0.8}')
    server.script = [Turn(status=400, body='{"error": "response_format is unavailable"}'), thought]
    with cloud(server, "openai:m") as model:
        assert answer(model).error_type == "transient"


def test_a_small_ollama_model_is_sent_no_more_than_it_holds(server):
    server.window = 2048
    tools = [{"name": f"tool{n}", "description": "Does a thing to another thing. " * 5} for n in range(60)]
    with ollama(server) as model:
        answer(model, BUILT_IN["TASK_CLASSIFICATION"], "日本語のテキスト " * 900)
        assert answer(model, TOOLS, {"user_message": "word " * 900, "available_tools": tools}).confidence == 0
    for request in server.requests:
        assert estimate_tokens("".join(message["content"] for message in request["messages"])) < 1950
    assert {request["options"]["num_ctx"] for request in server.loads + server.requests} == {2048}
