"""Running a stage: skipped when its inputs are unchanged, resumed after a kill, published only when whole."""

import hashlib
import json
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic_core import to_json

from victor_edge.files import InputError
from victor_edge.files.atomic import write_text
from victor_edge.files.checksums import sha256
from victor_edge.files.outputs import has_content
from victor_edge.training.distributed import is_first_process, processes, wait_for_other_processes

Summary = dict[str, Any]
"""What a stage measured or counted, for the terminal and the model card."""

STAMP = "stage.json"
_RESUME = ".resume"


def run_stage(
    folder: Path, settings: object, inputs: Iterable[Path], work: Callable[[Path], Summary], shared: bool = False
) -> Summary:
    """Calls `work` with a draft folder, which then replaces `folder`.

    The draft keeps what a killed run with the same settings and inputs left in it. Under a launcher, every process
    calls the `work` of a stage that can be `shared`, and the first one keeps the books.
    """
    try:
        contents = [list(digests(path).values()) for path in inputs]
    except FileNotFoundError as error:
        raise InputError(f"{error.filename}: no such file or folder") from None
    fingerprint = hashlib.sha256(to_json([settings, contents])).hexdigest()
    stamp, files = read_stamp(folder), digests(folder) if folder.exists() else {}
    if stamp.get("fingerprint") == fingerprint and stamp.get("files") == files:
        say(f"{folder.name}: up to date")
        return stamp["summary"]

    if processes() > 1 and not shared:
        raise InputError(f"{folder.name} is out of date, and cannot run on several processes; run it alone first")
    _refuse_to_replace_other_files(folder, stamp, files)
    with _alone(folder):
        return _make(folder, fingerprint, work)


def _refuse_to_replace_other_files(folder: Path, stamp: dict[str, Any], files: dict[str, str]) -> None:
    draft = _draft_of(folder)
    for path, is_ours in ((folder, "files" in stamp), (draft, (draft / _RESUME).exists())):
        if not is_ours and (path.is_file() or any(path.glob("*"))):
            raise InputError(f"{path} was not written by this stage, which would replace it; choose another run folder")
    for name, digest in files.items():
        if digest != stamp["files"].get(name) and has_content(folder / name):
            raise InputError(f"{folder / name} is not as this stage wrote it, and would be lost; move or delete it")


def _draft_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.draft")


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    """Two runs in one draft would write over each other's checkpoints."""
    lock = FileLock(folder.with_name(f".{folder.name}.lock"))
    try:
        if is_first_process():
            lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another run is making {folder}; wait for it, or choose another run folder") from None
    try:
        yield
    finally:
        lock.release()


def _make(folder: Path, fingerprint: str, work: Callable[[Path], Summary]) -> Summary:
    draft = _draft_of(folder)
    marker = draft / _RESUME
    wait_for_other_processes()
    if is_first_process():
        resuming = marker.is_file() and marker.read_text() == fingerprint
        say(f"{folder.name}: {'resuming' if resuming else 'starting'}")
        if not resuming:
            shutil.rmtree(draft, ignore_errors=True)
            write_text(marker, fingerprint)
            draft.chmod(0o700)  # A stage may copy the text of private logs.
    wait_for_other_processes()

    start = time.monotonic()
    summary = work(draft)
    wait_for_other_processes()
    if is_first_process():
        seconds = round(time.monotonic() - start)
        stamp = {"fingerprint": fingerprint, "files": digests(draft), "seconds": seconds, "summary": summary}
        write_text(draft / STAMP, json.dumps(stamp, indent=2))
        _publish(draft, folder)
        say(f"{folder.name}: done in {seconds} s", *(f"  {key}: {value}" for key, value in summary.items()))
    wait_for_other_processes()
    return summary


def run_again(folder: Path) -> None:
    """Keeps a stage's result, but has the next run make it anew."""
    write_text(folder / STAMP, json.dumps(read_stamp(folder) | {"fingerprint": ""}, indent=2))


def read_stamp(folder: Path) -> dict[str, Any]:
    return json.loads((folder / STAMP).read_bytes()) if (folder / STAMP).is_file() else {}


def digests(path: Path) -> dict[str, str]:
    """The SHA-256 of a file, or of each file in a folder."""
    if not path.is_dir():
        return {path.name: sha256(path)}
    files = [file for file in sorted(path.rglob("[!.]*")) if file.is_file() and file.name != STAMP]
    return {file.relative_to(path).as_posix(): sha256(file) for file in files}


def say(*lines: str) -> None:
    if is_first_process():
        sys.stderr.write("".join(f"{line}\n" for line in lines))


def _publish(draft: Path, folder: Path) -> None:
    earlier = folder.with_name(f".{folder.name}.earlier")
    if folder.exists():
        shutil.rmtree(earlier, ignore_errors=True)
        folder.rename(earlier)
    draft.rename(folder)
    (folder / _RESUME).unlink()
    shutil.rmtree(earlier, ignore_errors=True)
