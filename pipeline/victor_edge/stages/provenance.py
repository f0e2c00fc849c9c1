"""What a model file records of its making, and what later stages read from it."""

from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from victor_edge.decisions import Decisions
from victor_edge.decisions.base import Decision
from victor_edge.files.checksums import sha256
from victor_edge.model.gguf_reader import GGUF
from victor_edge.model.manifest import Manifest, unpack
from victor_edge.model.tiers import Tiers
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.stages.recipe import Recipe
from victor_edge.stages.runner import Summary

_LIBRARIES = ["victor-edge-model", "torch", "transformers", "trl", "peft", "gguf", "onnxruntime", "llama-cpp-python"]


def record_making(recipe: Recipe, summaries: dict[str, Summary], retrained: Path | None = None) -> dict[str, Any]:
    """The recipe, the stages' summaries and the libraries' versions. Paths stay out: the file may be published."""
    unused = {"shrink", "sft", "dpo", "linear", "quantize"} if "shrink" not in summaries else set()
    unused |= set() if retrained else {"adapt"}
    values = recipe.model_dump(mode="json", exclude={"logs", "distill", "evaluate", "package", *unused})
    del values["dataset"]["train"], values["dataset"]["holdout"]
    if "shrink" in values:
        del values["shrink"]["encoder"]
        base = recipe.shrink.base
        public_base = Path(base).name if Path(base).expanduser().exists() else base
        values["shrink"] |= {"base": public_base, "revision": recipe.shrink.pinned_revision}
    return {
        "recipe": values,
        "retrained from": describe(retrained) if retrained else None,
        "license": recipe.package.license,
        "stages": summaries,
        "libraries": {name: found.version for name in _LIBRARIES for found in distributions(name=name)},
    }


def read_manifest(model: Path) -> Manifest:
    return unpack(GGUF(model).metadata, model)[0]


def served_decisions(model: Path) -> list[Decision]:
    manifests = [tiers.manifest for tiers in Tiers(model, threads=1).models]
    return [decision for found in manifests for decision in Decisions(found.declared) if found.serves(decision)]


def describe(model: Path) -> str:
    """Names a model without its path. Most files have the same name, so the start of the checksum follows."""
    return f"{'the shipped model' if model == SHIPPED else model.name} ({sha256(model)[:8]})"
