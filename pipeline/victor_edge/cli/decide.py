"""Commands that answer decisions."""

import json
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.decisions.names import explain
from victor_edge.files import InputError
from victor_edge.files.examples import parse_question
from victor_edge.files.lines import parse_object, read_lines
from victor_edge.runtime.settings import Effort


def with_provider(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that choose a model, and passes the command a provider that has loaded it."""

    @click.option("--model", help="A GGUF in place of the shipped model.")
    @click.option("--effort", type=click.Choice(get_args(Effort), case_sensitive=False), help="[default: accurate]")
    @click.option("--threads", type=click.IntRange(1, 64), help="[default: 2]")
    @click.option("--cache-ttl", type=click.FloatRange(0), help="Seconds; 0 turns the cache off.  [default: 120]")
    @click.option("--settings", type=Path, help="A YAML file with an edge_model block.")
    @wraps(command)
    def run(settings: Path | None, **options: Any) -> None:
        given = {name: options.pop(name) for name in ("model", "effort", "threads", "cache_ttl")}
        saved = EdgeSettings.from_yaml(settings) if settings else EdgeSettings()
        chosen = {name: value for name, value in given.items() if value is not None}
        with EdgeModelProvider(saved.model_copy(update=chosen)) as edge:
            if edge.load_error:
                raise InputError(edge.load_error)
            command(edge, **options)

    return run


@click.command()
@click.argument("file", type=Path)
@with_provider
def decide(edge: EdgeModelProvider, file: Path) -> None:
    """Answer each line {"decision_type", "input"} of FILE (- for standard input).

    A bad line gets {"error"} in its place, and the exit status is then 1.
    """
    failed = False
    for number, line in read_lines(file):
        try:
            decision, context = parse_question(parse_object(line), edge.decisions)
            answer = edge.classify_sync(decision.name, context).line()
        except ValueError as error:
            answer, failed = {"error": f"line {number}: {explain(error)}"}, True
        sys.stdout.write(json.dumps(answer) + "\n")
        sys.stdout.flush()
    sys.exit(int(failed))


@click.command()
@click.argument("decision")
@click.argument("text")
@with_provider
def ask(edge: EdgeModelProvider, decision: str, text: str) -> None:
    """Answer one DECISION about a quoted TEXT, or about a context in JSON.

    DECISION is a name or its start: task, error, completion...
    """
    named = [known.name for known in edge.decisions if known.name.startswith(decision.upper().replace("-", "_"))]
    try:
        asked = edge.decisions[named[0] if len(named) == 1 else decision]
        result = edge.classify_sync(asked.name, asked.moment.parse(_context(text, asked.moment.main_field)))
    except ValueError as error:
        raise InputError(explain(error)) from None
    for field, value in result.output.model_dump(exclude={"confidence"}).items():
        click.echo(f"{field}: {', '.join(value) if isinstance(value, list) else value}")
    doubt = ", unsure" if result.unsure else ""
    click.echo(f"({result.confidence:.0%}{doubt}, {result.source}, {result.latency_ms:.1f} ms)")


def _context(text: str, main_field: str) -> object:
    """An error message may be JSON too, so an object counts as a context only if it has the main field."""
    try:
        context = parse_object(text.encode())
    except ValueError:
        return text
    return context if main_field in context else text
