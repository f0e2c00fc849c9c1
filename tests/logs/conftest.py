import json

import pytest

from victor_edge.stages.collect import collect


@pytest.fixture
def collected(tmp_path):
    """Collects paths, or one list of chat messages, and returns the lines of the output."""

    def run(*paths, messages=None, **record):
        if messages is not None:
            paths = [tmp_path / "chat.jsonl"]
            paths[0].write_text(json.dumps({"messages": messages} | record))
        collect(paths, tmp_path / "out.jsonl")
        return [json.loads(line) for line in (tmp_path / "out.jsonl").read_bytes().splitlines()]

    return run
