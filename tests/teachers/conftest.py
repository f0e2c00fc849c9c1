import pytest

from teachers.chat_server import chat_server
from victor_edge.decisions import BUILT_IN
from victor_edge.files.examples import read_examples
from victor_edge.files.lines import write_objects
from victor_edge.stages.distill import DistillRecipe, distill


@pytest.fixture(autouse=True)
def own_keys_and_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def server():
    with chat_server() as running:
        yield running


@pytest.fixture
def run(server, tmp_path):
    """Distills lines, or error messages, and returns the examples written and the summary."""

    def run(lines, teacher="openai:m", declared=BUILT_IN, fresh=True, **settings):
        source, out = tmp_path / "in.jsonl", tmp_path / "out.jsonl"
        error = {"decision_type": "ERROR_CLASSIFICATION"}
        write_objects(source, [error | {"input": line} if isinstance(line, str) else line for line in lines])
        recipe = DistillRecipe(
            **{"teacher": teacher, "base_url": server.url, "concurrency": 1, "threads": 1, "check": False} | settings
        )
        if fresh:
            out.unlink(missing_ok=True)
        summary = distill(recipe, declared, [source], out)
        return list(read_examples([out], declared)), summary

    return run
