"""Finding the logs in files and folders, and the order in which their files are read."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from victor_edge.files import InputError
from victor_edge.files.compression import STDIN, format_of
from victor_edge.logs.skipped import Skipped

LINES = (".jsonl", ".ndjson")
DOCUMENTS = (".json", ".traj")

_ROTATION = re.compile(r"\.(\d{1,9})(?=\.jsonl)|(?<=\.jsonl)\.(\d{1,9})|\.(?:gz|xz|zst)$", re.I)
# OpenHands saves each event of a conversation as a file.
_EVENT = re.compile(r"event-(\d{1,9})-.*\.json")
# What agents keep beside their logs.
_SIDECAR = re.compile(r"(?:^|/)(?:tool-results/.*|agent-[^/]*\.meta\.json|sessions-index\.json|base_state\.json)$")
_LOG_LIKE = re.compile(r"\.(?:jsonl?|ndjson)\b|\.(?:db|sqlite3?|log|txt|zip|tar|tgz|bz2|parquet|csv)(?:\.\w+)?$", re.I)


def find_logs(paths: Iterable[Path], skipped: Skipped, leave_out: Collection[Path] = ()) -> list[list[Path]]:
    """Each log as its files, oldest first, since a conversation may run from one into the next."""
    seen = {path.resolve() for path in leave_out}
    logs: dict[Path, list[Path]] = {}
    for path in paths:
        if path != STDIN and not path.exists():
            raise InputError(f"{path}: no such file")
        for file in _files_in(path, skipped, seen) if path.is_dir() else [path]:
            if file.resolve() not in seen:
                seen.add(file.resolve())
                logs.setdefault(file.parent if _EVENT.fullmatch(file.name) else _unrotated(file), []).append(file)
    return [sorted(files, key=_order) for files in logs.values()]


def log_format(path: Path) -> str:
    return format_of(_unrotated(path))


def _files_in(folder: Path, skipped: Skipped, leave_out: set[Path]) -> list[Path]:
    logs = []
    for file in sorted(folder.rglob("[!.]*")):
        if not file.is_file() or _SIDECAR.search(file.relative_to(folder).as_posix()):
            continue
        if log_format(file) in LINES + DOCUMENTS:
            logs.append(file)
        elif _LOG_LIKE.search(file.name) and file.resolve() not in leave_out:
            skipped.files.append(f"{file}: not a .jsonl, .json or .traj file")
    if not logs:
        raise InputError("\n".join([f"{folder}: holds no .jsonl, .json or .traj file", *skipped.lines()]))
    return logs


def _unrotated(path: Path) -> Path:
    return path.parent / _ROTATION.sub("", path.name)


def _order(path: Path) -> int:
    event = _EVENT.fullmatch(path.name)
    if event:
        return int(event[1])
    return -max((int(before or after or 0) for before, after in _ROTATION.findall(path.name)), default=0)
