import json
import re
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
# Patterns that each notebook must print. The runtime falls back without raising, so running to the end proves little.
PRINTS = {
    "tour": [r"from (linear|model)", "from cache", "failure: repetition", "nudge: ", r"from heuristic: .*missing"],
    "error-analysis": [r"examples: accuracy (0\.[89]|1\.0)", "expected calibration error"],
    "own-decision": ["kettle: buy", "arrived: delivery"],
    "walk-through": [r"Verdict: (better|cannot tell)\. On \d+ held-out conversations"],
}
PLOTS = {"tour": 1, "error-analysis": 2, "walk-through": 1}

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def check(name, notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    assert [pattern for pattern in PRINTS[name] if not re.search(pattern, printed)] == [], printed
    assert sum("image/png" in output.get("data", {}) for output in outputs) == PLOTS.get(name, 0)
    return outputs


@each_notebook
def test_a_notebook_is_saved_with_its_outputs_and_no_path_of_the_machine(path, root):
    """`make notebooks` saves them."""
    shown = json.dumps(check(path.stem, nbformat.read(path, as_version=4)))
    assert "site-packages" not in shown and str(root) not in shown


@each_notebook
def test_a_notebook_runs(path, root, tmp_path, monkeypatch):
    shutil.copytree(root / "configs", tmp_path / "configs")
    (tmp_path / "data").symlink_to(root / "data")
    folder = tmp_path / "notebooks"
    folder.mkdir()
    # The user's own kernels and profiles stay out of it.
    for name in ("JUPYTER_DATA_DIR", "IPYTHONDIR", "TMPDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    check(path.stem, NotebookClient(nbformat.read(path, as_version=4), timeout=600).execute(cwd=folder))
