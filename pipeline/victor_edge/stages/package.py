"""Gather a release: the GGUF, its card, its evaluation, a wheel that ships them, and their checksums."""

import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from victor_edge.files import InputError
from victor_edge.files.checksums import SUMS, sha256
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.stages.evaluation import Evaluation
from victor_edge.stages.provenance import describe, read_manifest
from victor_edge.stages.runner import Summary
from victor_edge.stages.templates import render

CARD = "README.md"
_SOURCE = Path(__file__).parents[1]


def package(model: Path, evaluated: Path | None, out: Path) -> Summary:
    """The report, the predictions and the sources' names are left out: a release may be published."""
    shutil.copyfile(model, out / SHIPPED.name)
    evaluation = Evaluation.read(evaluated) if evaluated else None
    if evaluation:
        scores = evaluation.model_dump_json(indent=2, exclude={"sources": True, "own": {"sources"}})
        (out / "evaluation.json").write_text(scores, encoding="utf-8")
    checksum = sha256(model)
    (out / CARD).write_text(_card(model, checksum, evaluation), encoding="utf-8")
    wheel = _build_wheel(out, checksum)
    files = {file.name: sha256(file) for file in (out / CARD, *out.glob("evaluation.json"), wheel)}
    files[SHIPPED.name] = checksum
    (out / SUMS).write_text("".join(f"{digest}  {name}\n" for name, digest in files.items()))
    return {"model": describe(model), "files": list(files)}


def _card(model: Path, checksum: str, evaluation: Evaluation | None) -> str:
    manifest = read_manifest(model)
    if not manifest.provenance:
        raise InputError(f"{model}: the file does not record how it was made, so no card can be written")
    return render(
        "card.md",
        made=manifest.provenance,
        recipe=yaml.safe_dump(manifest.provenance["recipe"], default_flow_style=None, sort_keys=False, width=110),
        credits=manifest.credits,
        evaluation=evaluation,
        checksum=checksum,
        format_version=manifest.format_version,
    )


def _build_wheel(out: Path, checksum: str) -> Path:
    """From the installed package and its metadata, so that it needs no checkout and no network."""
    installed = distribution("victor-edge-model")
    # pip would skip a wheel of the version that is installed, and keep the old model.
    is_stock = SHIPPED.is_file() and checksum == sha256(SHIPPED)
    version = installed.version if is_stock else f"{installed.version.partition('+')[0]}+m{checksum[:8]}"
    with TemporaryDirectory() as scratch:
        tree = Path(scratch)
        shutil.copytree(_SOURCE, tree / _SOURCE.name, ignore=shutil.ignore_patterns("__pycache__"))
        for name in (SHIPPED.name, CARD):
            shutil.copyfile(out / name, tree / SHIPPED.with_name(name).relative_to(_SOURCE.parent))
        info = tree / f"victor_edge_model-{version}.dist-info"
        (info / "licenses").mkdir(parents=True)
        for name in ("METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE"):
            text = installed.read_text(name) or ""
            (info / name).write_text(text.replace(f"\nVersion: {installed.version}", f"\nVersion: {version}"), "utf-8")
        subprocess.run([sys.executable, "-m", "wheel", "pack", tree, "-d", out], check=True, stdout=subprocess.DEVNULL)
    return next(out.glob("*.whl"))
