"""Write the GGUF, and calibrate it as it will run: rounded, in llama.cpp."""

from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from victor_edge.decisions import Decisions
from victor_edge.model.tiers import Tiers
from victor_edge.runtime.embedded.worker import default_threads
from victor_edge.stages.recipe import QuantizeRecipe
from victor_edge.stages.runner import Summary
from victor_edge.training.calibration import RowLogits, calibrate, gate, include_members
from victor_edge.training.gguf_file import write_gguf
from victor_edge.training.rows import read_rows
from victor_edge.training.student import Student


def quantize(
    recipe: QuantizeRecipe,
    provenance: dict[str, Any],
    credits: str,
    validation: Path,
    tuned: Path,
    linear: Path,
    path: Path,
) -> Summary:
    student, arrays = Student.load(tuned), dict(np.load(linear / "linear.npz"))
    manifest = student.manifest
    manifest.provenance = provenance
    manifest.credits = [text for text in dict.fromkeys([*manifest.credits, credits.strip()]) if text]
    write_gguf(path, student, arrays, recipe.type)

    tiers, decisions = Tiers(path, default_threads()), Decisions(manifest.declared)
    rows = [row for row in read_rows(validation, decisions) if row.moment.name in manifest.moments]
    readings = [
        RowLogits(row, tiers.linear(row.moment.name, row.passages), tiers.network(row.moment.name, row.passages))
        for row in tqdm(rows, "calibrating", leave=False)
    ]
    calibrate(manifest, readings)
    served = [decision for decision in decisions if manifest.serves(decision)]
    for decision in served:
        include_members(manifest, decision, readings, recipe.member_recall)
    for effort, loss in {"accurate": recipe.accurate_loss, "fast": recipe.fast_loss}.items():
        gates = {decision.name: gate(manifest, decision, readings, loss) for decision in served}
        manifest.gates[effort] = {name: least for name, least in gates.items() if least is not None}
    write_gguf(path, student, arrays, recipe.type)
    return {"type": recipe.type, "megabytes": round(path.stat().st_size / 1e6, 1), "gates": manifest.gates}
