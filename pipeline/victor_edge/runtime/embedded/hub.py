"""Fetching a model from the Hugging Face Hub: once, and only if it matches its published checksum."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from victor_edge.files.checksums import SUMS, parse_sum, sha256
from victor_edge.model import ModelUnavailable
from victor_edge.runtime.settings import cache_folder

REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)

_REFERENCE = re.compile(rf"(?P<repository>{REPOSITORY.pattern})(?:@(?P<revision>\w[\w.-]*))?", re.ASCII)


def download(reference: str, name: str) -> Path:
    """The file `name` of `owner/name[@revision]`. One that is cached and whole needs no network."""
    parts = _REFERENCE.fullmatch(reference.strip())
    if not parts:
        raise ModelUnavailable(f"hf:{reference}: expected hf:owner/name or hf:owner/name@revision")
    repository, revision = parts["repository"], parts["revision"] or "main"
    path = cache_folder() / repository / revision / name
    try:
        if not _is_cached(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_name(".lock")):
                if not _is_cached(path):  # Another process may have fetched it while we waited.
                    _fetch(repository, revision, path)
    except Exception as error:
        raise ModelUnavailable(f"hf:{reference}: {_explain(error)}") from None
    return path


def _is_cached(path: Path) -> bool:
    try:
        _verify(path)
    except (OSError, ValueError):
        return False
    return True


def _verify(path: Path) -> None:
    lines = path.with_name(SUMS).read_text("utf-8-sig").splitlines()
    listed = dict(filter(None, map(parse_sum, lines)))
    if path.name not in listed:
        raise ValueError(f"{SUMS} does not list {path.name}")
    if sha256(path) != listed[path.name]:
        raise ValueError(f"{path.name} does not match its checksum in {SUMS}")


def _fetch(repository: str, revision: str, path: Path) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    with TemporaryDirectory(dir=path.parent) as draft:
        for name in (SUMS, path.name):
            # Unless forced, the library would retry an unreachable Hub for half a minute while the host waits.
            hf_hub_download(repository, name, revision=revision, local_dir=draft, force_download=True)
        _verify(Path(draft, path.name))
        for name in (SUMS, path.name):
            Path(draft, name).replace(path.with_name(name))


def _explain(error: BaseException) -> str:
    for cause in filter(None, (error, error.__cause__)):
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if status:
            hint = "; check the name, and set HF_TOKEN if it is private" if status in (401, 403, 404) else ""
            return f"the Hub answered {status}{hint}"
    return f"could not download the model: {error.__cause__ or error}"
