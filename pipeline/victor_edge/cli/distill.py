"""The command that has a teacher label examples."""

from pathlib import Path
from typing import Any

import click

from victor_edge.decisions import Decisions
from victor_edge.stages import distill as stage
from victor_edge.stages.recipe import Recipe


@click.command()
@click.argument("files", nargs=-1, required=True, type=Path)
@click.option("--out", type=Path, help="The file of labelled examples to write.")
@click.option("--teacher", help="anthropic:MODEL, openai:MODEL, ollama:MODEL or local:PATH.gguf.")
@click.option("--base-url", help="The teacher's server, if it is not the usual one.")
@click.option("--dry-run", is_flag=True, help="Estimate the requests and their cost, and send nothing.")
@click.option("--max-cost", type=float, help="Dollars that this run may spend.  [default: 5]")
@click.option("--input-price", type=float, help="Dollars for a million tokens.  [default: 15 in the cloud]")
@click.option("--output-price", type=float, help="Dollars for a million tokens.  [default: 75 in the cloud]")
@click.option("--most-moments", type=int, help="Ask about only this many, those the student is least sure of.")
@click.option("--student", help="The GGUF whose doubts set the order.  [default: the shipped model]")
@click.option("--votes", type=int, help="Samples for each moment.  [default: 1]")
@click.option("--concurrency", type=int, help="Requests in flight.  [default: 4]")
@click.option("--threads", type=int, help="For a local teacher and the student.  [default: 2]")
@click.option("--max-tokens", type=int, help="Of each answer, with any reasoning.  [default: 1024]")
@click.option("--cache", type=Path, help="The file that keeps answers.  [default: in ~/.cache/victor-edge]")
@click.option("--config", type=Path, help="A recipe, for its distill section and its own decisions.")
def distill(files: tuple[Path, ...], out: Path | None, dry_run: bool, config: Path | None, **options: Any) -> None:
    """Have a teacher label the examples in FILES that lack an output.

    Without a teacher nothing is sent anywhere, and only labelled examples are written.
    """
    run = Recipe.read(config) if config else Recipe()
    given = {name: value for name, value in options.items() if value is not None}
    recipe = stage.DistillRecipe.parse(run.model_dump().get("distill", {}) | given, "options")
    if dry_run:
        summary = stage.estimate(recipe, Decisions(run.decisions), list(files))
    elif out:
        summary = stage.distill(recipe, Decisions(run.decisions), list(files), out)
    else:
        raise click.UsageError("give --out FILE, or --dry-run")
    for name, value in summary.items():
        click.echo(f"{name}: {value}")
