"""Digests of our own source, so that a stage runs again when the code that it depends on has changed."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from victor_edge.files.checksums import sha256

_PACKAGE = Path(__file__).parents[1]
# Every stage imports these. The recipe's values are part of a fingerprint already, and its imports reach everything.
_LEFT_OUT = ["victor_edge.stages.recipe", "victor_edge.stages.runner"]


@cache
def package_digest() -> str:
    """Of every file, for the stages that measure the whole runtime or ship it."""
    return _digest(file for file in _PACKAGE.rglob("[!.]*") if file.is_file() and "__pycache__" not in file.parts)


def stage_digest(stage: str) -> str:
    return _digest(stage_files(stage))


def stage_files(stage: str) -> set[Path]:
    """The stage's module, and each of our modules that it imports, directly or not."""
    import grimp  # Of the `train` extra.

    imports, module = grimp.build_graph(_PACKAGE.name, cache_dir=None), f"victor_edge.stages.{stage}"
    for name in _LEFT_OUT:
        imports.remove_module(name)
    paths = [_PACKAGE.parent.joinpath(*name.split(".")) for name in {module, *imports.find_upstream_modules(module)}]
    return {path / "__init__.py" if path.is_dir() else path.with_suffix(".py") for path in paths}


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256("".join(map(sha256, sorted(files))).encode()).hexdigest()
