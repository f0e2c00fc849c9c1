"""Digests of our own source, so that a stage runs again when the code that it depends on has changed."""

import ast
import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from victor_edge.files.checksums import sha256

_PACKAGE = Path(__file__).parents[1]
# Every stage imports these. The recipe's values are part of a fingerprint already, and its imports reach everything.
_LEFT_OUT = {_PACKAGE / "stages" / "recipe.py", _PACKAGE / "stages" / "runner.py"}


@cache
def package_digest() -> str:
    """Of every file, for the stages that measure the whole runtime or ship it."""
    return _digest(file for file in _PACKAGE.rglob("[!.]*") if file.is_file() and "__pycache__" not in file.parts)


def stage_digest(stage: str) -> str:
    return _digest(stage_files(stage))


def stage_files(stage: str) -> set[Path]:
    """The stage's module, and each of our modules that it imports, directly or not."""
    found: set[Path] = set()
    waiting = {_PACKAGE / "stages" / f"{stage}.py"}
    while waiting:
        file = waiting.pop()
        found.add(file)
        waiting |= _imported_by(file) - found - _LEFT_OUT
    return found


@cache
def _imported_by(file: Path) -> frozenset[Path]:
    names = []
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    paths = [_PACKAGE.parent.joinpath(*name.split(".")) for name in names if name.startswith(_PACKAGE.name)]
    candidates = [module for path in paths for module in (path.with_suffix(".py"), path / "__init__.py")]
    return frozenset(module for module in candidates if module.is_file())


def _digest(files: Iterable[Path]) -> str:
    return hashlib.sha256("".join(map(sha256, sorted(files))).encode()).hexdigest()
