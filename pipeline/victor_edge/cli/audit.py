"""The command that replays transcripts through the model."""

import json
import re
from datetime import datetime, timedelta
from pathlib import Path

import click

from victor_edge import EdgeModelProvider
from victor_edge.audit import report as audits
from victor_edge.audit import summary
from victor_edge.audit.page import PAGE, write_page
from victor_edge.cli.decide import with_provider
from victor_edge.files import InputError
from victor_edge.files.outputs import check_output
from victor_edge.runtime.tools.catalog_files import read_catalog

_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def _moment(context: click.Context, option: click.Parameter, given: str | None) -> datetime | None:
    if given is None:
        return None
    ago = re.fullmatch(r"(\d{1,4}) ?([hdw])", given.strip().lower())
    if ago:
        return datetime.now() - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
    try:
        return datetime.fromisoformat(given.strip())
    except ValueError:
        raise click.BadParameter("give a date such as 2026-05-31, or a span such as 12h, 7d or 2w") from None


@click.command()
@click.argument("paths", nargs=-1, required=True, type=Path)
@click.option("--out", type=Path, help="The page to write.  [default: audit.html, or none with --json]")
@click.option("--json", "as_json", is_flag=True, help="Print the whole audit as JSON, in place of the summary.")
@click.option("--since", callback=_moment, help="Only runs that began since a date, or within 12h, 7d or 2w.")
@click.option("--catalog", type=Path, help="The agent's tool schemas, to show unused tools and the filter's saving.")
@click.option("--redact/--no-redact", default=True, help="Hide keys, e-mail addresses and home folders.  [default: on]")
@with_provider
def audit(
    edge: EdgeModelProvider,
    paths: tuple[Path, ...],
    out: Path | None,
    as_json: bool,
    since: datetime | None,
    catalog: Path | None,
    redact: bool,
) -> None:
    """Find recurring errors, loops, early stops and unused tools in an agent's transcripts.

    PATHS are files or folders, such as ~/.claude/projects/NAME.
    """
    page = out or (None if as_json else Path("audit.html"))
    if page:
        if page.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"{page}: the page's name must end in .html")
        check_output(page, PAGE)
    edge.close()  # It has shown that the model loads. The audit opens its own, without the log.
    report = audits.audit(paths, edge.settings, read_catalog(catalog) if catalog else None, redact, since)
    if page:
        write_page(page, report)
    for line in report.skipped.lines():
        click.echo(line, err=True)
    if as_json:
        click.echo(json.dumps(summary.as_json(report), indent=2))
    else:
        click.echo(f"{summary.as_text(report)}\n\nEach finding with its steps: {page}")
