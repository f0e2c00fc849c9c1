"""Retrain a finished GGUF. Its layers stay as they are, and so does every question that has no new label."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from victor_edge.decisions.custom import Declaration
from victor_edge.files.atomic import replacing
from victor_edge.model.gguf_reader import GGUF
from victor_edge.model.linear import Floats, Linear, count
from victor_edge.model.manifest import head_keys, pack
from victor_edge.model.tiers import Tiers
from victor_edge.runtime.embedded.worker import parallel_passes
from victor_edge.stages.recipe import AdaptRecipe
from victor_edge.stages.runner import Summary
from victor_edge.training.adaptation import Readings, fit_change
from victor_edge.training.rows import Row, by_moment, read_rows
from victor_edge.training.tfidf import feature_matrix


def adapt(
    recipe: AdaptRecipe,
    declared: list[Declaration],
    provenance: dict[str, Any],
    credits: str,
    dataset: Path,
    base: Path,
    joining: Path | None,
    path: Path,
) -> Summary:
    """`joining` is a model of newly declared decisions, which is added to the file whole."""
    models = [model for file in filter(None, [base, joining]) for model in Tiers(file, threads=1).models]
    reader = models[0].manifest.model_copy(update={"declared": declared})
    labelled = by_moment(read_rows(dataset / "train.jsonl", reader))
    anchors = by_moment(
        [row for name in ("unlabelled", "replay") for row in read_rows(dataset / f"{name}.jsonl", reader)]
    )
    for model in models:
        for moment, rows in labelled.items():
            if moment.name in model.manifest.moments:
                _adapt_moment(recipe, model, rows + anchors.get(moment, []))

    manifest = models[0].manifest
    all_credits = [*(text for model in models for text in model.manifest.credits), credits.strip()]
    manifest.credits = [text for text in dict.fromkeys(all_credits) if text]
    questions = (question for rows in labelled.values() for row in rows for question in row.targets)
    summary = {
        "changed fields": sorted({question.partition(".")[0] for question in questions}),
        "anchors": {moment.name: len(anchors.get(moment, [])) for moment in labelled},
    }
    manifest.provenance = provenance | {"stages": provenance["stages"] | {"adapt": summary}}
    _write(path, models)
    return summary | {"megabytes": round(path.stat().st_size / 1e6, 1)}


def _adapt_moment(recipe: AdaptRecipe, model: Tiers, rows: list[Row]) -> None:
    """Changes the model's arrays in place."""
    moment, manifest = rows[0].moment.name, model.manifest
    linear = Linear.of(moment, model.arrays)
    features = feature_matrix([count(row.passages) for row in rows], linear.idf)
    states, targets = _states(model, rows), np.stack([row.vector(manifest) for row in rows])
    heads = {layer: [model.arrays[key] for key in head_keys(moment, layer)] for layer in states}
    for question, columns in tqdm(manifest.columns(moment).items(), f"fitting {moment}", leave=False, disable=None):
        if not targets[:, columns].any():
            continue
        weights = linear.weights[:, columns] * linear.scales[columns]
        logits = {layer: states[layer] @ head[columns].T + bias[columns] for layer, (head, bias) in heads.items()}
        change = fit_change(
            Readings(features, features @ weights, states, logits),
            manifest.moments[moment][question].calibration,
            targets[:, columns],
            np.array([question in row.corrected for row in rows]),
            recipe.correction_weight,
            recipe.anchor_weight,
        )
        linear.weights[:, columns], linear.scales[columns] = _to_int8(weights + change.linear, linear.scales[columns])
        for layer, (head, bias) in heads.items():
            head[columns] += change.heads[layer][0]
            bias[columns] += change.heads[layer][1]


def _states(model: Tiers, rows: list[Row]) -> dict[int | None, Floats]:
    with ThreadPoolExecutor(parallel_passes()) as pool:
        passes = pool.map(lambda row: dict(model.pooled_states(row.passages)), rows)
        found = list(tqdm(passes, f"reading {rows[0].moment.name}", len(rows), leave=False, disable=None))
    return {layer: np.stack([states[layer] for states in found]) for layer in found[0]}


def _to_int8(weights: Floats, old_scales: Floats) -> tuple[NDArray, Floats]:
    """Rounds up or down by chance: the old weights lie on the grid, so the nearest level would undo small changes."""
    scales = np.maximum(abs(weights).max(axis=0) / 127, old_scales)
    noise = np.random.default_rng(0).uniform(-0.49, 0.49, weights.shape)
    return np.rint(weights / scales + noise), scales


def _write(path: Path, models: list[Tiers]) -> None:
    content = b""
    for model in reversed(models):
        file, old_bytes = GGUF(model.path, model.start), model.manifest.joined_bytes
        model.manifest.joined_bytes = len(content)
        own = file.with_strings(pack(model.manifest, model.arrays))
        content = own[: len(own) - old_bytes] + content
    with replacing(path) as draft:
        draft.write_bytes(content)
