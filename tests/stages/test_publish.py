import base64
import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from http import HTTPStatus
from pathlib import Path
from wsgiref.simple_server import make_server

import pytest

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.files.checksums import sha256
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.stages.publish import GATE, release_files
from victor_edge.stages.runner import digests

NAME = "acme/edge"
TOKEN = "hf_made_up"
MODEL = "victor-edge.gguf"


class Hub:
    """One repository, behind the calls that huggingface_hub makes. Models and wheels go through Git LFS."""

    def __init__(self):
        self.private = None  # Until the repository exists.
        self.commits, self.storage, self.requests = [], {}, []
        self.storage_works = True

    def __call__(self, request, start_response):
        path, body = request["PATH_INFO"], request["wsgi.input"].read(int(request["CONTENT_LENGTH"] or 0))
        self.requests.append(path)
        is_open = path.startswith("/storage/") or ("/resolve/" in path and self.private is False)
        allowed = is_open or request.get("HTTP_AUTHORIZATION") == f"Bearer {TOKEN}"
        status, answer = self.answer(path, body) if allowed else (401, {"error": "Invalid credentials"})
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        headers = [("X-Repo-Commit", "1" * 40), ("ETag", hashlib.sha256(content).hexdigest())]
        start_response(f"{status} {HTTPStatus(status).phrase}", [*headers, ("Content-Length", str(len(content)))])
        return [] if request["REQUEST_METHOD"] == "HEAD" else [content]

    def answer(self, path, body):
        match path.replace(NAME, "REPO").split("/")[1:]:
            case ["api", "repos", "create"]:
                exists = self.private is not None
                self.private = self.private if exists else json.loads(body).get("visibility") == "private"
                return 409 if exists else 200, {"url": f"{self.url}/{NAME}"}
            case ["api", "models", "REPO"]:
                return 200, {"id": NAME, "private": self.private}
            case ["api", "validate-yaml"]:
                return 200, {}
            case ["api", "models", "REPO", "preupload", "main"]:
                return 200, {"files": [self.mode(file["path"]) for file in json.loads(body)["files"]]}
            case ["REPO.git", "info", "lfs", "objects", "batch"]:
                return 200, {"objects": [self.place(item) for item in json.loads(body)["objects"]]}
            case ["storage", oid] if self.storage_works:
                self.storage[oid] = body
                return 200, {}
            case ["api", "models", "REPO", "commit", "main"]:
                _header, *files = (json.loads(line)["value"] for line in body.splitlines())
                self.commits.append({file["path"]: self.content(file) for file in files})
                return 200, {"commitUrl": f"{self.url}/{NAME}/commit/{'1' * 40}", "commitOid": "1" * 40}
            case ["REPO", "resolve", "main", name]:
                return 200, self.commits[-1][name]
        return 404, {"error": "Not found"}

    def mode(self, path):
        mode = "lfs" if path.endswith((".gguf", ".whl")) else "regular"
        return {"path": path, "uploadMode": mode, "shouldIgnore": False}

    def place(self, item):
        return item | {"actions": {"upload": {"href": f"{self.url}/storage/{item['oid']}"}}}

    def content(self, file):
        return self.storage[file["oid"]] if "oid" in file else base64.b64decode(file["content"])


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    hub = Hub()
    with make_server("127.0.0.1", 0, hub) as server:
        hub.url = f"http://127.0.0.1:{server.server_port}"
        for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
            monkeypatch.delenv(name)
        homes = {"HF_HOME": tmp_path / "hf", "XDG_CACHE_HOME": tmp_path / "cache"}
        plain = {"HF_HUB_DISABLE_XET": 1, "HF_HUB_DISABLE_TELEMETRY": 1, "no_proxy": "127.0.0.1"}
        for name, value in ({"HF_ENDPOINT": hub.url, "HF_TOKEN": TOKEN} | homes | plain).items():
            monkeypatch.setenv(name, str(value))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield hub
        server.shutdown()


@pytest.fixture
def release(tmp_path):
    folder = tmp_path / "package"
    folder.mkdir()
    shutil.copyfile(SHIPPED, folder / MODEL)
    (folder / "README.md").write_text("# A card")
    (folder / "edge.whl").write_text("a wheel")
    (folder / "SHA256SUMS").write_text("".join(f"{digest}  {name}\n" for name, digest in digests(folder).items()))
    return folder


@pytest.fixture
def gate(tmp_path):
    """The default gate of the working folder, with one example that the shipped model gets right."""
    example = {"decision_type": "ERROR_CLASSIFICATION", "input": "KeyError: 'name'", "output": "permanent"}
    (tmp_path / "holdout.jsonl").write_text(json.dumps(example))
    (tmp_path / GATE).parent.mkdir()
    (tmp_path / GATE).write_text("dataset: {holdout: holdout.jsonl}\nevaluate: {thresholds: {mean: 1}}")
    return tmp_path / GATE


@pytest.fixture
def publish(release, gate, tmp_path):
    """In a process of its own, because huggingface_hub reads HF_ENDPOINT when it is imported."""

    def run(*options, repository=NAME, status=0):
        command = [sys.executable, "-m", "victor_edge", "publish", release, repository, *options]
        finished = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=tmp_path)
        assert finished.returncode == status, finished.stderr
        assert "Traceback" not in finished.stderr
        return finished.stdout + finished.stderr

    return run


def fetch():
    """The path to which a runtime downloads the model, or its error. In a process of its own, as above."""
    program = f"from victor_edge.runtime.embedded.location import locate; print(locate('hf:{NAME}'))"
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    return finished.stdout.strip() or finished.stderr


def test_a_release_is_uploaded_privately_and_reads_back(hub, publish, release, monkeypatch):
    packaged = {file.name: file.read_bytes() for file in release.iterdir()}
    (release / "notes.txt").write_text("not part of the release")
    assert f"{hub.url}/{NAME}/commit/" in publish()
    assert hub.private
    assert hub.commits == [packaged]

    monkeypatch.delenv("HF_TOKEN")
    assert "set HF_TOKEN" in fetch()
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert Path(fetch()).read_bytes() == packaged[MODEL]
    with EdgeModelProvider(EdgeSettings(model=f"hf:{NAME}", effort="network", confidence_threshold=0)) as edge:
        assert edge.classify_sync("ERROR_CLASSIFICATION", "KeyError: 'name'", 60_000).source == "model"


def test_a_public_release_reads_back_without_a_token(hub, publish, release, monkeypatch):
    publish("--public")
    assert hub.private is False
    monkeypatch.delenv("HF_TOKEN")
    assert Path(fetch()).read_bytes() == (release / MODEL).read_bytes()


def test_an_existing_public_repository_needs_the_flag(hub, publish):
    hub.private = False
    assert "already exists and is public" in publish(status=1)
    assert not any("upload" in path or "storage" in path or "commit" in path for path in hub.requests)
    publish("--public")
    assert len(hub.commits) == 1


def test_an_existing_private_repository_is_never_opened(hub, publish):
    hub.private = True
    assert "was private and still is" in publish("--public")
    assert (hub.private, len(hub.commits)) == (True, 1)


def test_a_dry_run_lists_the_files_and_sends_nothing(hub, publish, release):
    heading, *names, model = publish("--dry-run").partition("evaluate: starting")[0].splitlines()
    assert f"SHA-256 {sha256(SHIPPED)[:8]}: the shipped model" in model
    assert heading == f"Would upload to {NAME} (private):"
    assert {name.strip() for name in names} == {file.name for file in release.iterdir()}
    assert "as owner/name" in publish("--dry-run", repository="edge", status=1)
    assert not hub.requests


def test_a_model_that_misses_the_gate_or_has_none_is_not_sent(hub, publish, gate):
    gate.write_text(gate.read_text().replace("mean: 1", "size_mb: 1"))
    assert "over 1.0" in publish(status=1)
    gate.unlink()
    assert "name a recipe with --config" in publish(status=1)
    assert not hub.requests


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (MODEL, "tampered", f"{MODEL} has changed since it was packaged"),
        ("README.md", None, "README.md has changed since it was packaged"),
        ("SHA256SUMS", None, "has no SHA256SUMS"),
        ("SHA256SUMS", "", f"does not list {MODEL}"),
        ("SHA256SUMS", f"{'0' * 64}  ../notes.txt", "SHA256SUMS:1: expected a checksum and the name of a file"),
    ],
)
def test_a_changed_release_is_not_sent(hub, publish, release, name, content, cause):
    (release / name).unlink()
    if content is not None:
        (release / name).write_text(content)
    assert cause in publish(status=1)
    assert not hub.requests


@pytest.mark.parametrize(("token", "cause"), [("", "set HF_TOKEN"), ("hf_expired", "401")])
def test_a_missing_or_refused_token_is_named(hub, publish, monkeypatch, token, cause):
    monkeypatch.setenv("HF_TOKEN", token)
    output = publish(status=1)
    assert cause in output
    assert "hf_expired" not in output
    assert hub.private is None


def test_a_failed_upload_commits_nothing(hub, publish):
    hub.storage_works = False
    assert "could not publish" in publish(status=1)
    assert not hub.commits


def test_a_hub_that_is_down_gives_a_message(publish, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        assert "could not publish" in publish(status=1)


def test_all_that_package_writes_is_sent_but_its_stamp(tiny_run):
    package = tiny_run / "package"
    assert {*release_files(package), "stage.json"} == {file.name for file in package.iterdir()}
