"""The benchmark's scores, against ones worked out by hand."""

from pathlib import Path

import pytest
from click import ClickException

from victor_edge.files.lines import write_objects
from victor_edge.runtime.embedded.location import SHIPPED

# Only for these imports: eval/ has modules with the names of our test folders.
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[1] / "eval")
    from benchmark import accuracy, peers
    from benchmark.workload import Workload, system_of


def workload(folder, model=SHIPPED):
    return Workload(model, shared=folder, earlier=None, sample=None, threads=1, out=folder)


def test_decisions_and_kinds_count_the_same_however_many_examples_they_have(tmp_path, monkeypatch):
    errors = [("ERROR_CLASSIFICATION", {"error_type": label}) for label in ("transient", "permanent", "permanent")]
    focus = ("PROMPT_FOCUS", {"sections": ["grounding", "concise_mode"]})
    lines = [
        {"decision_type": name, "input": f"text {n}", "output": output}
        for n, (name, output) in enumerate([*errors, focus])
    ]
    write_objects(tmp_path / "field/test.jsonl.xz", lines)
    write_objects(tmp_path / "field/wide-test.jsonl.xz", lines[:1])
    kinds = [line | {"kind": kind} for line, kind in zip(lines, "abb", strict=False)]
    write_objects(tmp_path / "behaviours/test.jsonl", kinds)

    def constant(decisions, context):
        return [{"output": {"error_type": "transient", "sections": ["grounding"]}}]

    monkeypatch.setattr(peers, "trained", lambda work: {"Constant": constant})
    means = next(block for block in accuracy.accuracy(workload(tmp_path)) if isinstance(block, list))
    scores = {name: cell.split()[0] for name, cell in means[-1].items()}
    # One error in three is right, and the sections' F1 is two thirds.
    assert scores == {"System": "Constant", "Field": "0.500", "Wide": "1.000", "Behaviours": "0.500"}


def test_a_fallback_is_not_measured_as_the_model(tmp_path):
    system = system_of(workload(tmp_path, tmp_path / "missing.gguf").provider())
    with pytest.raises(ClickException, match="no such model file"):
        system(["ERROR_CLASSIFICATION"], "timed out")
