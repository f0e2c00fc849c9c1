import os
import shutil
import socket
import subprocess

import pytest

from teachers.chat_server import until
from victor_edge import EdgeModelProvider, EdgeSettings

pytestmark = pytest.mark.host

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHATML = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"


@pytest.fixture(scope="module")
def ollama_url(tmp_path_factory):
    """A server of our own, with SmolLM2 imported as `smol`."""
    if not (ollama := shutil.which("ollama")):
        pytest.skip("needs ollama on PATH")
    hub = pytest.importorskip("huggingface_hub")
    home = tmp_path_factory.mktemp("ollama")
    weights = hub.snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
    # The hub's cache is made of links; Ollama gets real files.
    shutil.copytree(weights, home / "weights")
    (home / "Modelfile").write_text(f'FROM ./weights\nTEMPLATE """{CHATML}"""\nPARAMETER num_thread 1\n')
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = free.getsockname()
    url = f"http://127.0.0.1:{address[1]}"
    own = {"HOME": str(home), "OLLAMA_MODELS": str(home / "models"), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}
    environment = {"PATH": os.environ["PATH"], **own}

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    with subprocess.Popen([ollama, "serve"], env=environment) as process:
        try:
            until(listening)
            subprocess.run([ollama, "create", "smol"], cwd=home, env=environment, check=True, capture_output=True)
            yield url
        finally:
            process.terminate()
    shutil.rmtree(home)


@pytest.mark.parametrize(("teacher", "path"), [("ollama:smol", ""), ("openai:smol", "/v1")])
def test_a_real_teacher_labels_under_the_schema(run, ollama_url, teacher, path):
    examples, _ = run(["read ECONNRESET", "No such file: a.py"], teacher, base_url=ollama_url + path)
    assert examples and all(example.labels and example.rationale for example in examples)


def test_the_provider_answers_through_the_fallback_model_with_logprobs(ollama_url):
    models = {"provider": "ollama", "model": "absent", "fallback_model": "smol", "base_url": ollama_url}
    with EdgeModelProvider(EdgeSettings(**models, timeout_ms=120_000, confidence_threshold=0)) as edge:
        results = [
            edge.classify_sync("ERROR_CLASSIFICATION", "read ECONNRESET"),
            edge.classify_sync("PROMPT_FOCUS", "Fix the failing test"),
            edge.classify_sync("TOOL_SELECTION", {"user_message": "Read a.py", "available_tools": ["read", "shell"]}),
        ]
    assert [(result.source, result.error) for result in results] == [("model", None)] * 3
    # Without log probabilities, these would be at chance.
    assert 0.34 < results[0].confidence < 1 and 0.51 < results[1].confidence < 1 and results[2].confidence > 0
