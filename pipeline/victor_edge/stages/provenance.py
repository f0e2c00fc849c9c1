"""What a model file records of its making, and what later stages read from it."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from victor_edge.decisions import Decisions
from victor_edge.files.checksums import sha256
from victor_edge.model.gguf_reader import GGUF
from victor_edge.model.manifest import Manifest, unpack
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.stages.recipe import Recipe, model_file
from victor_edge.stages.runner import Summary

_LIBRARIES = ["victor-edge-model", "torch", "transformers", "trl", "peft", "gguf", "onnxruntime", "llama-cpp-python"]


def record_making(recipe: Recipe, summaries: dict[str, Summary]) -> dict[str, Any]:
    """The recipe, the stages' summaries and the libraries' versions. Paths stay out: the file may be published."""
    values = recipe.model_dump(mode="json", exclude={"logs", "distill", "evaluate", "package"})
    del values["dataset"]["train"], values["dataset"]["holdout"]
    base = recipe.shrink.base
    public_base = Path(base).name if Path(base).expanduser().exists() else base
    earlier = model_file(base)
    if earlier:
        values["shrink"] = {"base": public_base}  # It is taken whole, whatever the other keys say.
    else:
        values["shrink"] |= {"base": public_base, "revision": recipe.shrink.pinned_revision}
    return {
        "recipe": values,
        "retrained from": describe(earlier) if earlier else None,
        "license": recipe.package.license,
        "stages": summaries,
        "libraries": {name: version(name) for name in _LIBRARIES},
    }


def read_manifest(model: Path) -> Manifest:
    return unpack(GGUF(model).metadata, model)[0]


def served_decisions(model: Path) -> list[str]:
    manifest = read_manifest(model)
    return [decision.name for decision in Decisions(manifest.declared) if manifest.serves(decision)]


def describe(model: Path) -> str:
    """Names a model without its path. Most files have the same name, so the start of the checksum follows."""
    return f"{'the shipped model' if model == SHIPPED else model.name} ({sha256(model)[:8]})"
