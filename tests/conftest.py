import contextlib
import subprocess
import sys
import textwrap
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from click.testing import CliRunner
from huggingface_hub.constants import HF_HOME
from hypothesis import settings

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.cli import main

PATIENT_MS = 60_000
ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache_home(tmp_path_factory):
    """Keeps tools' embeddings out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", HF_HOME)  # Models that were downloaded stay where they are.
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared, which is not part of this repository")
    return folder


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture
def open_edge():
    """Opens providers that a busy machine cannot make fall back."""
    with ExitStack() as stack:
        yield lambda **given: stack.enter_context(EdgeModelProvider(EdgeSettings(**{"timeout_ms": PATIENT_MS} | given)))


@pytest.fixture
def run_host(tmp_path):
    """Runs a program that has `open_edge`, expects a clean exit with nothing on stderr, and returns what it printed."""

    def run(program, before=""):
        opening = f"""
            from victor_edge import EdgeModelProvider, EdgeSettings
            def open_edge(**given):
                defaults = dict(effort="network", cache_ttl=0, confidence_threshold=0, timeout_ms={PATIENT_MS})
                return EdgeModelProvider(EdgeSettings(**defaults | given))
        """
        source = "\n".join(map(textwrap.dedent, [before, opening, program]))
        # Python itself warns of any fork in a process that has threads.
        command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", source]
        host = subprocess.run(command, capture_output=True, text=True, timeout=240, cwd=tmp_path)
        assert (host.returncode, host.stderr) == (0, "")
        return host.stdout

    return run


@pytest.fixture
def loopback():
    """Serves `respond(request) -> (status, headers, body)`, and returns the server's address."""
    with ExitStack() as stack:

        def serve(respond):
            class Handler(BaseHTTPRequestHandler):
                def do_GET(self):
                    self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                    status, headers, body = respond(self)
                    self.send_response(status)
                    for name, value in ({"Content-Length": len(body)} | headers).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(body)

                do_POST = do_GET

                def log_message(self, *message):
                    pass

            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}"

        yield serve


@pytest.fixture(scope="session")
def edge_command(root):
    """Runs `victor-edge` in the repository's root, where the recipes' paths start."""

    def run(*arguments, status=0):
        with contextlib.chdir(root):
            result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


@pytest.fixture(scope="session")
def tiny_run(edge_command, tmp_path_factory):
    """The folder of a whole run of the tiny recipe."""
    folder = tmp_path_factory.mktemp("tiny")
    edge_command("all", "--config", "configs/tiny.yaml", "--out", folder)
    return folder


@pytest.fixture
def tiny_recipe(root, tmp_path):
    """Writes a recipe that differs from the tiny one by the given YAML."""

    def write(text):
        path = tmp_path / "recipe.yaml"
        path.write_text(f"extends: {root / 'configs/tiny.yaml'}\n{text}")
        return path

    return write
