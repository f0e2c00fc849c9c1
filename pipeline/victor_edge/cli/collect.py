"""The command that turns logs into examples."""

from pathlib import Path

import click

from victor_edge.decisions import BUILT_IN, Decisions
from victor_edge.stages import collect as stage


@click.command()
@click.argument("paths", nargs=-1, required=True, type=Path)
@click.option("--out", required=True, type=Path, help="The examples file. What it holds already is kept.")
@click.option("--outcomes", type=Path, help="Also add each run's calls and success to this file, for `budget`.")
@click.option("--redact/--no-redact", default=True, help="Hide keys, e-mail addresses and home folders.  [default: on]")
@click.option("--config", type=Path, help="A recipe, for its own decisions.")
def collect(paths: tuple[Path, ...], out: Path, outcomes: Path | None, redact: bool, config: Path | None) -> None:
    """Turn agents' logs into examples that are ready for `distill`.

    PATHS are files or folders, in any mix of the formats that docs/logs.md lists.
    """
    decisions = BUILT_IN
    if config:
        from victor_edge.stages.recipe import Recipe  # Slow to import.

        decisions = Decisions(Recipe.read(config).decisions)
    counts = stage.collect(paths, out, outcomes=outcomes, redact=redact, decisions=decisions, progress=True)
    for line in counts.skipped.lines():
        click.echo(line, err=True)
    agents = ", ".join(f"{count:,} {agent}" for agent, count in counts.conversations.most_common(12))
    summary = f"Conversations: {agents or 0}. Skipped lines: {counts.skipped.count:,}."
    if counts.skipped.files:
        summary += f" Files that gave nothing: {len(counts.skipped.files):,}."
    if outcomes:
        summary += f" New runs: {counts.new_runs:,}."
    click.echo(f"{summary}\n")
    click.echo(counts.table())
