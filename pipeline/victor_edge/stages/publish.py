"""Upload a release to the Hugging Face Hub."""

from pathlib import Path
from typing import NamedTuple

from victor_edge.extras import missing_extra
from victor_edge.files import InputError
from victor_edge.files.checksums import SUMS, parse_sum, sha256
from victor_edge.runtime.embedded.hub import REPOSITORY
from victor_edge.runtime.embedded.location import SHIPPED


class Upload(NamedTuple):
    commit_url: str
    private: bool


def release_files(release: Path) -> list[str]:
    """Those that the checksums name, so that nothing else in the folder is sent."""
    if not (sums := release / SUMS).is_file():
        raise InputError(f"{release} has no {SUMS}; name a folder that `package` wrote, such as dist/package")
    names = []
    for number, line in enumerate(sums.read_text("utf-8-sig", errors="replace").strip().splitlines(), 1):
        if not (listed := parse_sum(line)):
            raise InputError(f"{sums}:{number}: expected a checksum and the name of a file in this folder")
        name, digest = listed
        if not (file := release / name).is_file() or sha256(file) != digest:
            raise InputError(f"{file} has changed since it was packaged")
        names.append(file.name)
    if SHIPPED.name not in names:
        raise InputError(f"{sums} does not list {SHIPPED.name}")
    return [*names, SUMS]


def check_name(repository: str) -> None:
    if not REPOSITORY.fullmatch(repository):
        raise InputError(f"expected a repository as owner/name, not {repository!r}")


def upload(release: Path, files: list[str], repository: str, public: bool) -> Upload:
    """In one commit, so that no reader meets a model beside another's checksum."""
    try:
        from huggingface_hub import CommitOperationAdd, HfApi, get_token
        from huggingface_hub.errors import HTTPError  # That of whichever HTTP library it uses.
    except ModuleNotFoundError as error:
        raise InputError(missing_extra(error, "train")) from error

    if not get_token():
        raise InputError("publish needs a token that may write; set HF_TOKEN or run `hf auth login`")
    hub = HfApi()
    try:
        hub.create_repo(repository, private=not public, exist_ok=True)
        # An existing repository keeps its visibility, whatever was asked for.
        private = bool(hub.model_info(repository).private)
        if not (private or public):
            raise InputError(f"{repository} already exists and is public; pass --public (PUBLIC=1) to upload there")
        additions = [CommitOperationAdd(file, release / file) for file in files]
        commit = hub.create_commit(repository, additions, commit_message="Release victor-edge")
    except (HTTPError, RuntimeError, ValueError) as error:
        raise InputError(f"could not publish to {repository}: {error}") from error
    return Upload(commit.commit_url, private)
