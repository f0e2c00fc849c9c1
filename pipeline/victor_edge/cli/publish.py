"""The command that uploads a release."""

from pathlib import Path

import click

from victor_edge.stages.publish import release_files, upload


@click.command()
@click.argument("release", type=Path)
@click.argument("repository")
@click.option("--public", is_flag=True, help="Allow anyone to see it.")
@click.option("--dry-run", is_flag=True, help="Check the files and list them; send nothing.")
def publish(release: Path, repository: str, public: bool, dry_run: bool) -> None:
    """Upload the folder RELEASE, which `package` wrote, to REPOSITORY (owner/name) on the Hugging Face Hub."""
    files = release_files(release)
    click.echo(f"{'Would upload' if dry_run else 'Uploading'} to {repository} ({'public' if public else 'private'}):")
    click.echo("".join(f"  {name}\n" for name in files), nl=False)
    if not dry_run:
        click.echo(upload(release, files, repository, public))
