"""Rows of Parquet files and of data sets on the Hugging Face Hub, through `datasets`."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from victor_edge.decisions.names import fold, unknown
from victor_edge.extras import missing_extra
from victor_edge.files import InputError

DATASET_FORMATS = (".parquet", ".arrow")
HUB_PREFIX = "hf:"


def is_hub_name(path: Path) -> bool:
    return path.as_posix().startswith(HUB_PREFIX)


def hub_files(name: Path) -> list[Path]:
    """Downloads `hf:owner/name` or `hf:owner/name:split`, and returns its files in the cache.

    The split is `train` unless one is named, so that a test split is never trained on unasked.
    """
    repository, _, split = name.as_posix().removeprefix(HUB_PREFIX).partition(":")
    datasets = _datasets()
    try:
        splits = datasets.load_dataset(repository)
    except Exception as error:  # It has many kinds, from the network, the Hub and each format.
        raise InputError(f"{name}: {' '.join(str(error).split())}") from error
    if (split or "train") not in splits:
        raise InputError(f"{name}: {unknown('split', split or 'train', splits)}")
    return [Path(file["filename"]) for file in splits[split or "train"].cache_files]


def read_dataset(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row with its number, keyed by folded column name, and with class labels as their names."""
    datasets = _datasets()
    try:
        if path.suffix.lower() == ".arrow":
            rows = datasets.Dataset.from_file(str(path))
        else:
            # As a stream, it leaves no copy of private examples in a cache.
            rows = datasets.Dataset.from_parquet(glob.escape(str(path)), streaming=True)
        features = rows.features or {}
        for number, row in enumerate(rows, 1):
            yield number, {fold(column): _plain(value, features.get(column)) for column, value in row.items()}
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from error


def _plain(value: Any, feature: Any = None) -> Any:
    """Without the nulls with which a table fills the keys that only other rows have."""
    if isinstance(value, dict):
        inner = feature if isinstance(feature, dict) else {}
        return {key: _plain(item, inner.get(key)) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_plain(item, getattr(feature, "feature", None)) for item in value]
    if isinstance(value, int) and hasattr(feature, "int2str"):
        return feature.int2str(value) if value >= 0 else None
    return value


def _datasets() -> Any:
    try:
        import datasets
    except ModuleNotFoundError as error:
        raise InputError(missing_extra(error, "train")) from None
    return datasets
