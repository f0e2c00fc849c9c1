"""The command that uploads a release."""

from pathlib import Path

import click

from victor_edge.stages.publish import check_name, release_files, upload


@click.command()
@click.argument("release", type=Path)
@click.argument("repository")
@click.option("--public", is_flag=True, help="Create the repository as public, or upload to one that is.")
@click.option("--dry-run", is_flag=True, help="Check the files and list them; send nothing.")
def publish(release: Path, repository: str, public: bool, dry_run: bool) -> None:
    """Upload the folder RELEASE, which `package` wrote, to REPOSITORY (owner/name) on the Hugging Face Hub."""
    check_name(repository)
    files = release_files(release)
    click.echo(f"{'Would upload' if dry_run else 'Uploading'} to {repository} ({'public' if public else 'private'}):")
    click.echo("".join(f"  {name}\n" for name in files), nl=False)
    if dry_run:
        return
    done = upload(release, files, repository, public)
    click.echo(done.commit_url)
    if public and done.private:
        click.echo(f"{repository} was private and still is. Make it public in its settings on the Hub.")
