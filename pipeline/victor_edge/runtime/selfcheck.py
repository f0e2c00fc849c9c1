"""Trying the engine in another process. A build for another CPU dies of a signal that Python cannot catch."""

import signal
import subprocess
import sys

from victor_edge.runtime.provider import EdgeModelProvider
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS, EdgeSettings

_REBUILD = (
    "; if llama.cpp was built for another CPU, run "
    '`CMAKE_ARGS="-DGGML_NATIVE=OFF" pip install --force-reinstall --no-cache-dir llama-cpp-python`'
)


def self_check(settings: EdgeSettings | None = None, seconds: float = 120) -> str | None:
    """What keeps the embedded model from running its network, or None if it runs."""
    settings = settings or EdgeSettings()
    hint = _REBUILD if settings.engine == "llama.cpp" else ""
    chosen = settings.model_dump_json(include={"model", "engine", "threads"})
    try:
        # -P keeps modules in the working folder from being imported.
        command = [sys.executable, "-P", "-m", __name__, chosen]
        child = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return f"the model gave no answer within {seconds:g} seconds"
    if child.returncode < 0:
        return f"loading and running the model killed the process ({signal.strsignal(-child.returncode)}){hint}"
    said = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return (said or f"the check ended with status {child.returncode}{hint}") if child.returncode else None


if __name__ == "__main__":
    edge = EdgeModelProvider(EdgeSettings.model_validate_json(sys.argv[1]).model_copy(update={"effort": "network"}))
    sys.exit(edge.classify_sync("ERROR_CLASSIFICATION", "connection reset by peer", LONGEST_TIMEOUT_MS).error)
