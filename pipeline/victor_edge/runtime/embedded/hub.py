"""Fetching a model from the Hugging Face Hub: once, and only if it matches its published checksum."""

import os
import re
import shutil
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from filelock import FileLock

from victor_edge.files.atomic import replacing, write_text
from victor_edge.files.checksums import SUMS, parse_sum, sha256
from victor_edge.model import ModelUnavailable
from victor_edge.runtime.settings import cache_folder

REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)

_REFERENCE = re.compile(rf"(?P<repository>{REPOSITORY.pattern})(?:@(?P<revision>\w[\w.-]*))?", re.ASCII)
_SILENT_SECONDS = 30
_LONGEST_SUMS = 1 << 20


def download(reference: str, name: str) -> Path:
    """The file `name` of `owner/name[@revision]`. One that is cached and whole needs no network."""
    if not (parts := _REFERENCE.fullmatch(reference.strip())):
        raise ModelUnavailable(f"hf:{reference}: expected hf:owner/name or hf:owner/name@revision")
    repository, revision = parts["repository"], parts["revision"] or "main"
    path = cache_folder() / repository / revision / name
    endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    try:
        if not _is_cached(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_name(".lock")):
                if not _is_cached(path):  # Another process may have fetched it while we waited.
                    _fetch(f"{endpoint}/{repository}/resolve/{revision}", path)
    except HTTPError as error:
        error.close()
        hint = "; check the name, and set HF_TOKEN if it is private" if error.code in (401, 403, 404) else ""
        raise ModelUnavailable(f"hf:{reference}: the Hub answered {error.code}{hint}") from None
    except (OSError, HTTPException, ValueError) as error:
        raise ModelUnavailable(f"hf:{reference}: could not download the model: {error}") from None
    return path


def _is_cached(path: Path) -> bool:
    try:
        return sha256(path) == _listed(path.with_name(SUMS).read_text("utf-8"), path.name)
    except (OSError, ValueError):
        return False


def _fetch(folder_url: str, path: Path) -> None:
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "true", "yes", "on"):
        raise ValueError("it is not in the cache, and HF_HUB_OFFLINE is set")
    with _get(f"{folder_url}/{SUMS}") as response:
        sums = response.read(_LONGEST_SUMS).decode("utf-8-sig")
    expected = _listed(sums, path.name)
    with replacing(path) as draft:
        with _get(f"{folder_url}/{path.name}") as response, draft.open("wb") as file:
            shutil.copyfileobj(response, file)
        if sha256(draft) != expected:
            raise ValueError(f"{path.name} does not match its checksum in {SUMS}")
    write_text(path.with_name(SUMS), sums)


def _listed(sums: str, name: str) -> str:
    if digest := dict(filter(None, map(parse_sum, sums.splitlines()))).get(name):
        return digest
    raise ValueError(f"{SUMS} does not list {name}")


class _KeepTokenAtHub(HTTPRedirectHandler):
    """The Hub redirects within itself, which needs the token, and to its storage, which must not get it."""

    def redirect_request(self, request: Request, *details: Any, **named: Any) -> Request | None:  # type: ignore[override]
        moved = super().redirect_request(request, *details, **named)
        token = request.get_header("Authorization")
        if moved and token and urlsplit(moved.full_url)[:2] == urlsplit(request.full_url)[:2]:
            moved.add_unredirected_header("Authorization", token)
        return moved


def _get(url: str) -> Any:
    request = Request(url)
    if token := os.environ.get("HF_TOKEN", "").strip():
        if not token.isprintable():
            raise ValueError("HF_TOKEN holds a line break")  # The HTTP library's own message would quote the token.
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    return build_opener(_KeepTokenAtHub).open(request, timeout=_SILENT_SECONDS)
