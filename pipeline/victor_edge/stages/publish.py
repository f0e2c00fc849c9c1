"""Upload a release to the Hugging Face Hub."""

from pathlib import Path

from victor_edge.files import InputError
from victor_edge.stages.runner import sha256


def release_files(release: Path) -> list[str]:
    """Those that the checksums name, so that nothing else in the folder is sent."""
    listed = [line.split(maxsplit=1) for line in (release / "SHA256SUMS").read_text().splitlines()]
    if changed := [name for digest, name in listed if sha256(release / name) != digest]:
        raise InputError(f"{release / changed[0]} has changed since it was packaged")
    return [*(name for _, name in listed), "SHA256SUMS"]


def upload(release: Path, files: list[str], repository: str, public: bool) -> str:
    from huggingface_hub import CommitOperationAdd, HfApi

    hub = HfApi()
    try:
        name = hub.create_repo(repository, private=not public, exist_ok=True).repo_id
        # Asking for a private repository does not make an existing one private.
        if not public and not hub.model_info(name).private:
            raise InputError(f"{name} already exists and is public; pass --public to upload there")
        additions = [CommitOperationAdd(file, release / file) for file in files]
        return hub.create_commit(name, additions, commit_message="Release victor-edge").commit_url
    except ValueError as error:
        raise InputError(str(error)) from error
