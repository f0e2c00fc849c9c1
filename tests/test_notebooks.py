import re
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
# Patterns that each notebook must print. The runtime falls back without raising, so running to the end proves little.
PRINTS = {
    "tour": [r"from (linear|model)", "from cache", "loop_type='repetition'", r"from heuristic: .*missing\.gguf"],
    "error-analysis": [r"examples: accuracy (0\.[89]|1\.0)", "expected calibration error", r"report\.html"],
    "own-decision": ["kettle: buy", "arrived: delivery"],
}

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@each_notebook
def test_a_notebook_is_committed_without_outputs(path):
    assert not outputs(nbformat.read(path, as_version=4))


@each_notebook
def test_a_notebook_runs(path, root, tmp_path, monkeypatch):
    shutil.copytree(root / "data/holdout", tmp_path / "data/holdout")
    folder = tmp_path / "notebooks"
    folder.mkdir()
    # The user's own kernels and profiles stay out of it.
    for name in ("JUPYTER_DATA_DIR", "IPYTHONDIR", "TMPDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    notebook = NotebookClient(nbformat.read(path, as_version=4), timeout=600).execute(cwd=folder)
    printed = "".join(output.text for output in outputs(notebook) if output.get("name") == "stdout")
    assert [pattern for pattern in PRINTS[path.stem] if not re.search(pattern, printed)] == [], printed
