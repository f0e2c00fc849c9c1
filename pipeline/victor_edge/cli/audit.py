"""The command that replays transcripts through the model."""

from pathlib import Path

import click

from victor_edge import EdgeModelProvider
from victor_edge.audit import report as audits
from victor_edge.audit.page import write_page
from victor_edge.cli.decide import with_provider
from victor_edge.files import InputError
from victor_edge.runtime.tools.catalog_files import read_catalog


@click.command()
@click.argument("paths", nargs=-1, required=True, type=Path)
@click.option("--out", type=Path, default="audit.html", show_default=True, help="The page to write.")
@click.option("--catalog", type=Path, help="The agent's tool schemas, to show unused tools and the filter's saving.")
@click.option("--redact/--no-redact", default=True, help="Hide keys, e-mail addresses and home folders.  [default: on]")
@with_provider
def audit(edge: EdgeModelProvider, paths: tuple[Path, ...], out: Path, catalog: Path | None, redact: bool) -> None:
    """Find loops, early stops, futile retries and unused tools in an agent's transcripts.

    PATHS are files or folders, such as ~/.claude/projects/NAME.
    """
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: the page's name must end in .html")
    edge.close()  # It has shown that the model loads. The audit opens its own, without the log.
    report = audits.audit(paths, edge.settings, read_catalog(catalog) if catalog else None, redact)
    write_page(out, report)
    for line in report.skipped.lines():
        click.echo(line, err=True)
    click.echo(report.headline())
    for heading, figures in {"": report.figures(), "With the tool filter:\n": report.saving_figures()}.items():
        if figures:
            click.echo("\n" + heading + "\n".join(f"{name:<32}{value:>7}  {note}" for name, value, note in figures))
    click.echo(f"\nEach finding with its steps: {out}")
