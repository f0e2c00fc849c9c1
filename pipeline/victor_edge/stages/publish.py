"""Upload a release to the Hugging Face Hub."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from victor_edge.decisions import BUILT_IN
from victor_edge.files import InputError
from victor_edge.files.checksums import SUMS, parse_sum, sha256
from victor_edge.runtime.embedded.hub import REPOSITORY
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.stages.pipeline import Run
from victor_edge.stages.provenance import served_decisions
from victor_edge.stages.recipe import Recipe

GATE = Path("eval/thresholds.yaml")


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


def pass_gate(release: Path, config: Path | None) -> str:
    """Raises InputError if the release's model misses the recipe's thresholds. Returns words that name the model.

    The default gate is about the built-in decisions. A model that has none passed its own when it was packaged.
    """
    model = release / SHIPPED.name
    if config or set(BUILT_IN) & set(served_decisions(model)):
        if not config and not GATE.is_file():
            raise InputError(f"there is no {GATE} here to check the model by; name a recipe with --config")
        with TemporaryDirectory() as scratch:
            Run(Recipe.read(config or GATE), Path(scratch), model=str(model)).evaluate()
    checksum = sha256(model)
    return f"{model}, SHA-256 {checksum[:8]}: {'the' if checksum == sha256(SHIPPED) else 'not the'} shipped model"


def check_name(repository: str) -> None:
    if not REPOSITORY.fullmatch(repository):
        raise InputError(f"expected a repository as owner/name, not {repository!r}")


def upload(release: Path, files: list[str], repository: str, public: bool) -> Upload:
    """In one commit, so that no reader meets a model beside another's checksum."""
    from huggingface_hub import CommitOperationAdd, HfApi, get_token
    from huggingface_hub.errors import HTTPError  # That of whichever HTTP library it uses.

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
