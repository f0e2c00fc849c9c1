"""The command that has a teacher label examples."""

from pathlib import Path
from typing import Any

import click

from victor_edge.decisions import Decisions
from victor_edge.stages import distill as stage
from victor_edge.stages.recipe import Recipe


@click.command()
@click.argument("files", nargs=-1, required=True, type=Path)
@click.option("--out", type=Path, help="The file of labelled examples. What it holds already is kept.")
@click.option("--overwrite", is_flag=True, help="Replace the labels in --out, your edits included.")
@click.option("--teacher", help="anthropic:MODEL, openai:MODEL, ollama:MODEL, local:PATH.gguf or shipped.")
@click.option("--base-url", help="The teacher's server, if it is not the usual one.")
@click.option("--api-key-env", metavar="NAME", help="The environment variable that holds that server's key.")
@click.option("--dry-run", is_flag=True, help="Estimate the cost and what the cap covers, and send nothing.")
@click.option("--show-prompt", is_flag=True, help="Print what a teacher would be asked, and send nothing.")
@click.option("--decision", "decisions", multiple=True, help="Ask about only this decision. May be repeated.")
@click.option("--check/--no-check", default=None, help="Stop if the teacher is worse than the student.  [default: on]")
@click.option("--gold", multiple=True, type=Path, help="Your own labels for that check. May be repeated.")
@click.option("--max-cost", type=float, help="Dollars that this run may spend.  [default: 5]")
@click.option("--input-price", type=float, help="Dollars for a million tokens.  [default: 15 in the cloud]")
@click.option("--output-price", type=float, help="Dollars for a million tokens.  [default: 75 in the cloud]")
@click.option("--most-moments", type=int, help="Ask about only this many, those the student is least sure of.")
@click.option("--student", help="The GGUF that sets the order and the bar.  [default: the shipped model]")
@click.option("--votes", type=int, help="Samples for each moment.  [default: 1]")
@click.option("--concurrency", type=int, help="Requests in flight.  [default: 4]")
@click.option("--threads", type=int, help="For a local teacher and the student.  [default: 2]")
@click.option("--max-tokens", type=int, help="Of each answer, with any reasoning.  [default: from 2048]")
@click.option("--effort", help="How much a reasoning model thinks: none, low, medium, high and the like.")
@click.option("--cache", type=Path, help="The file that keeps answers.  [default: in ~/.cache/victor-edge]")
@click.option("--config", type=Path, help="A recipe, for its distill section and its own decisions.")
def distill(
    files: tuple[Path, ...],
    out: Path | None,
    overwrite: bool,
    dry_run: bool,
    show_prompt: bool,
    config: Path | None,
    **options: Any,
) -> None:
    """Have a teacher label the examples in FILES that lack an output.

    Without a teacher nothing is sent anywhere, and only labelled examples are written.
    """
    run = Recipe.read(config) if config else Recipe()
    given = {name: value for name, value in options.items() if value not in (None, ())}
    recipe = stage.DistillRecipe.parse(run.distill.model_dump() | given, "options")
    decisions = Decisions(run.decisions)
    if show_prompt:
        prompts = stage.prompts(recipe, decisions, list(files))
        for instructions, record in prompts:
            click.echo(f"--- system\n{instructions}\n\n--- user\n{record}\n")
        summary: dict[str, Any] = {"prompts shown, one for each kind of moment": len(prompts)}
    elif dry_run:
        summary = stage.estimate(recipe, decisions, list(files), None if overwrite else out)
    elif out:
        summary = stage.distill(recipe, decisions, list(files), out, overwrite)
    else:
        raise click.UsageError("give --out FILE, or --dry-run")
    for name, value in summary.items():
        click.echo(f"{name}: {value}")
