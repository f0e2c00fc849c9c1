"""Write the GGUF, and calibrate it as it will run: rounded, on the default engine."""

from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from victor_edge.decisions import Decisions
from victor_edge.files import InputError
from victor_edge.model.manifest import Manifest
from victor_edge.model.tiers import Tiers
from victor_edge.runtime.embedded.worker import default_threads
from victor_edge.stages.recipe import QuantizeRecipe
from victor_edge.stages.runner import Summary
from victor_edge.training.calibration import RowLogits, calibrate, fit_member_thresholds
from victor_edge.training.gates import fit_gates, stages_of
from victor_edge.training.gguf_file import write_gguf
from victor_edge.training.rows import Row, read_rows
from victor_edge.training.student import Student

_CHECKED_ROWS = 16
_MOST_DIFFERENCE = 0.25
"""Between the engines' logits, as a share of their size. Each rounds activations in its own way."""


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

    tiers = Tiers(path, default_threads())
    rows = [row for row in read_rows(validation, manifest) if row.moment.name in manifest.moments]
    logits = [_logits(tiers, row) for row in tqdm(rows, "calibrating", leave=False, disable=None)]
    _calibrate(recipe, manifest, student.network.config.num_hidden_layers, logits)
    write_gguf(path, student, arrays, recipe.type)
    if logits:
        _check_in_llama_cpp(path, logits[:: max(1, len(logits) // _CHECKED_ROWS)])
    return {"type": recipe.type, "megabytes": round(path.stat().st_size / 1e6, 1)}


def _logits(tiers: Tiers, row: Row) -> RowLogits:
    *exits, (_, final) = tiers.network_logits(row.moment.name, row.passages)
    by_layer = {layer: logits for layer, logits in exits if layer}
    return RowLogits(row, tiers.linear(row.moment.name, row.passages), final, by_layer)


def _check_in_llama_cpp(path: Path, sample: list[RowLogits]) -> None:
    stock = Tiers(path, threads=1, engine="llama.cpp")
    ours = np.concatenate([found.network for found in sample])
    theirs = np.concatenate([stock.network(found.row.moment.name, found.row.passages) for found in sample])
    if not np.linalg.norm(theirs - ours) <= _MOST_DIFFERENCE * np.linalg.norm(ours):
        raise InputError("llama.cpp and ONNX Runtime give different answers from the new GGUF; did training diverge?")


def _calibrate(recipe: QuantizeRecipe, manifest: Manifest, depth: int, logits: list[RowLogits]) -> None:
    calibrate(manifest, logits)
    served = [decision for decision in Decisions(manifest.declared) if manifest.serves(decision)]
    for decision in served:
        fit_member_thresholds(manifest, decision, logits, recipe.member_recall)
    stages, manifest.gates_weigh_length = stages_of(manifest, depth, served, logits), True
    for effort, loss in {"accurate": recipe.accurate_loss, "fast": recipe.fast_loss}.items():
        by_layer: dict[int, dict[str, float]] = {layer: {} for layer in [0, *manifest.exits]}
        for name, gates in fit_gates(stages, loss).items():
            for layer, gate in gates.items():
                by_layer[layer][name] = gate
        manifest.gates[effort] = by_layer.pop(0)
        manifest.exit_gates[effort] = by_layer
