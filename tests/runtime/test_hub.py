import hashlib
from http.server import BaseHTTPRequestHandler

import pytest
from huggingface_hub import constants

from victor_edge.model import ModelUnavailable
from victor_edge.runtime.embedded.location import SHIPPED, locate

FOLDER = "/acme/edge/resolve/main"


def published(model, folder=FOLDER):
    sums = f"{'0' * 64}  README.md\r\n{hashlib.sha256(model).hexdigest()} *victor-edge.gguf\r\n"
    return {f"{folder}/SHA256SUMS": sums.encode(), f"{folder}/victor-edge.gguf": model}


class Hub:
    """Bytes are served as a file, and a string as a redirect."""

    def __init__(self):
        self.files, self.requests = published(b"a model"), []

    def __call__(self, request):
        self.requests.append((request.path, request.headers["Authorization"]))
        found = self.files.get(request.path)
        headers = {"X-Repo-Commit": "0" * 40, "ETag": f'"{hashlib.sha1(repr(found).encode()).hexdigest()}"'}
        if isinstance(found, str):
            return 302, headers | {"Location": found, "X-Linked-Size": len(b"a model")}, b""
        if found is None:
            return 404, {}, b""
        return 200, headers | {"Content-Length": len(found)}, b"" if request.command == "HEAD" else found


@pytest.fixture
def hub(loopback, monkeypatch, tmp_path):
    hub = Hub()
    address = loopback(hub)
    monkeypatch.setattr(BaseHTTPRequestHandler, "do_HEAD", lambda request: request.do_GET(), raising=False)
    # The library reads its environment variables once, when it is imported.
    for name, value in {
        "ENDPOINT": address,
        "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
        "HF_HUB_OFFLINE": False,
        "HF_HUB_DISABLE_TELEMETRY": True,
        "HF_TOKEN_PATH": str(tmp_path / "token"),
    }.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("HF_TOKEN", raising=False)
    return hub


def test_a_model_is_downloaded_before_the_first_decision_and_only_once(hub, open_edge):
    hub.files = published(SHIPPED.read_bytes())
    settings = {"model": "hf:acme/edge", "effort": "network", "confidence_threshold": 0}
    edges = [open_edge(**settings)]
    hub.requests.clear()
    edges.append(open_edge(**settings))
    assert [edge.classify_sync("ERROR_CLASSIFICATION", "KeyError").source for edge in edges] == ["model", "model"]
    assert not hub.requests


def test_a_revision_has_its_own_place_in_the_cache(hub):
    hub.files |= published(b"the second", "/acme/edge/resolve/v2.0")
    assert [locate(name).read_bytes() for name in ("hf:acme/edge@v2.0", "hf:acme/edge")] == [b"the second", b"a model"]


def test_a_damaged_copy_in_the_cache_is_fetched_again(hub):
    locate("hf:acme/edge").write_bytes(b"a mod")
    assert locate("hf:acme/edge").read_bytes() == b"a model"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({f"{FOLDER}/victor-edge.gguf": b"another model"}, "does not match its checksum"),
        ({f"{FOLDER}/SHA256SUMS": b"<html>"}, "does not list victor-edge.gguf"),
        ({f"{FOLDER}/SHA256SUMS": None}, "answered 404; check the name"),
    ],
)
def test_a_model_that_cannot_be_verified_is_neither_used_nor_kept(hub, open_edge, tmp_path, change, cause):
    hub.files |= change
    result = open_edge(model="hf:acme/edge").classify_sync("ERROR_CLASSIFICATION", "KeyError")
    assert result.source == "heuristic"
    assert cause in result.error
    assert not list(tmp_path.rglob("*.gguf*"))


def test_the_token_goes_to_the_hub_and_not_to_its_storage(hub, loopback, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "private")
    storage = Hub()
    hub.files[f"{FOLDER}/victor-edge.gguf"] = f"{loopback(storage)}{FOLDER}/victor-edge.gguf"
    assert locate("hf:acme/edge").read_bytes() == b"a model"
    assert {token for _, token in hub.requests} == {"Bearer private"}
    assert {token for _, token in storage.requests} == {None}


def test_offline_mode_and_malformed_names_ask_nothing(hub, monkeypatch):
    for name in ("hf:edge", "hf:../edge", "hf:acme/edge@../x", "hf:acme/edge/more"):
        with pytest.raises(ModelUnavailable, match="expected hf:owner/name"):
            locate(name)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelUnavailable, match="HF_HUB_OFFLINE"):
        locate("hf:acme/edge")
    assert not hub.requests
