"""The command that uploads a release."""

from pathlib import Path

import click

from victor_edge.files import InputError
from victor_edge.model import ModelUnavailable
from victor_edge.stages.publish import GATE, check_name, pass_gate, release_files, upload


@click.command()
@click.argument("release", type=Path)
@click.argument("repository")
@click.option("--config", type=Path, help=f"The recipe whose thresholds the model must meet.  [default: {GATE}]")
@click.option("--public", is_flag=True, help="Create the repository as public, or upload to one that is.")
@click.option("--dry-run", is_flag=True, help="Check the model and the files, and list them; send nothing.")
def publish(release: Path, repository: str, config: Path | None, public: bool, dry_run: bool) -> None:
    """Upload the folder RELEASE, which `package` wrote, to REPOSITORY (owner/name) on the Hugging Face Hub."""
    check_name(repository)
    files = release_files(release)
    try:
        model = pass_gate(release, config)
    except ModelUnavailable as error:
        raise InputError(str(error)) from None
    click.echo(f"{'Would upload' if dry_run else 'Uploading'} to {repository} ({'public' if public else 'private'}):")
    click.echo("".join(f"  {name}\n" for name in files), nl=False)
    click.echo(f"The model is {model}.")
    if dry_run:
        return
    done = upload(release, files, repository, public)
    click.echo(done.commit_url)
    if public and done.private:
        click.echo(f"{repository} was private and still is. Make it public in its settings on the Hub.")
