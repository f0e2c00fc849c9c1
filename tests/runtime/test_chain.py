"""When the provider turns to Ollama and to the cloud."""

import json

import pytest

ERROR, TEXT = "ERROR_CLASSIFICATION", "it went wrong"
JSON = {"Content-Type": "application/json"}


@pytest.fixture
def cloud(loopback, monkeypatch):
    """The settings that name a stand-in for OpenAI, and the requests that it gets."""
    pytest.importorskip("openai")
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    requests = []

    def respond(request):
        requests.append(request.body)
        message = {"role": "assistant", "content": json.dumps({"error_type": "transient", "confidence": 0.9})}
        return 200, JSON, json.dumps({"choices": [{"finish_reason": "stop", "message": message}]}).encode()

    return {"cloud_fallback": "openai:any", "cloud_base_url": loopback(respond)}, requests


def test_the_cloud_answers_under_its_own_name_when_the_model_is_missing(open_edge, cloud, tmp_path):
    settings, requests = cloud
    edge = open_edge(model=tmp_path / "absent.gguf", **settings)
    result = edge.classify_sync(ERROR, TEXT)
    assert (result.source, result.output.error_type) == ("cloud", "transient")
    assert "no such model file" in result.error
    assert edge.classify_sync(ERROR, TEXT).source == "cache"
    edge.close()
    assert edge.classify_sync(ERROR, "another error").error == "the provider is closed"
    assert len(requests) == 1


def test_the_cloud_is_not_asked_when_the_model_is_unsure_late_or_turned_off(open_edge, cloud):
    settings, requests = cloud
    edge = open_edge(effort="network", confidence_threshold=1, cache_ttl=0, **settings)
    assert edge.classify_sync(ERROR, TEXT).unsure
    assert edge.classify_sync(ERROR, TEXT, timeout_ms=0).error == "the model did not answer in time"
    assert open_edge(enabled=False, **settings).classify_sync(ERROR, TEXT).source == "heuristic"
    assert not requests


def test_when_the_cloud_fails_too_a_rule_answers_and_both_causes_are_given(open_edge, cloud, loopback, tmp_path):
    settings = cloud[0] | {"cloud_base_url": loopback(lambda request: (500, JSON, b"{}"))}
    result = open_edge(model=tmp_path / "absent.gguf", **settings).classify_sync(ERROR, TEXT)
    assert result.source == "heuristic"
    assert "no such model file; cloud_fallback: " in result.error


def test_ollama_answers_as_the_model_and_the_cloud_stands_in_for_it(open_edge, cloud, loopback):
    reply = {"message": {"role": "assistant", "content": '{"error_type": "retryable"}'}, "done_reason": "stop"}
    working = loopback(lambda request: (200, JSON, json.dumps(reply).encode()))
    empty = loopback(lambda request: (404, JSON, b'{"error": "model not found"}'))
    results = [
        open_edge(provider="ollama", base_url=url, **cloud[0]).classify_sync(ERROR, TEXT) for url in (working, empty)
    ]
    assert [(r.source, r.output.error_type) for r in results] == [("model", "retryable"), ("cloud", "transient")]
