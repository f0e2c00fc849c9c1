"""Commands that answer decisions."""

import json
import logging
import sys
from collections.abc import Callable, Iterator
from functools import partial, wraps
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, get_args

import click

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.decisions.base import Context
from victor_edge.decisions.names import explain
from victor_edge.files import InputError
from victor_edge.files.examples import parse_question
from victor_edge.files.lines import parse_object, read_lines
from victor_edge.model import EngineName
from victor_edge.runtime.batches import consume_as_available
from victor_edge.runtime.input_limits import check_size
from victor_edge.runtime.provider import logger
from victor_edge.runtime.settings import Effort


class _Question(NamedTuple):
    decision: str
    context: Context


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"Warning: {record.getMessage()}", err=True)


def with_provider(command: Callable[..., None], **defaults: Any) -> Callable[..., None]:
    """Adds the options that choose a model, and passes the command a provider that has loaded it."""

    @click.option("--model", help="A GGUF or hf:owner/name, in place of the shipped model.")
    @click.option("--effort", type=click.Choice(get_args(Effort), case_sensitive=False), help="[default: accurate]")
    @click.option(
        "--engine", type=click.Choice(get_args(EngineName), case_sensitive=False), help="[default: onnxruntime]"
    )
    @click.option("--threads", type=click.IntRange(1, 64), help="For each pass.  [default: 2; for decide, 1]")
    @click.option("--cache-ttl", type=click.FloatRange(0), help="Seconds; 0 turns the cache off.  [default: 120]")
    @click.option("--settings", type=Path, help="A YAML file with an edge_model block.")
    @wraps(command)
    def run(settings: Path | None, **options: Any) -> None:
        given = {name: options.pop(name) for name in ("model", "effort", "engine", "threads", "cache_ttl")}
        saved = EdgeSettings.from_yaml(settings) if settings else EdgeSettings()
        chosen = {name: value for name, value in given.items() if value is not None}
        merged = EdgeSettings.parse(defaults | saved.model_dump(exclude_unset=True) | chosen, "options")
        with EdgeModelProvider(merged) as edge:
            # What the library only warns of at the start (a bad model, log or setting) stops a command.
            if edge.load_error or edge.warnings:
                raise InputError(edge.load_error or edge.warnings[0].removesuffix("; falling back"))
            handler = _ToStderr()
            logger.addHandler(handler)
            try:
                command(edge, **options)
                edge.flush()
            finally:
                logger.removeHandler(handler)

    return run


@click.command()
@click.argument("file", type=Path)
@partial(with_provider, threads=1)  # Passes side by side use the cores better than threads within a pass.
def decide(edge: EdgeModelProvider, file: Path) -> None:
    """Answer each line {"decision_type", "input"} of FILE (- for standard input).

    A bad line gets {"error"} in its place, and the exit status is then 1.
    """
    failed = False

    def write_answers(lines: list[_Question | str]) -> None:
        nonlocal failed
        for answer in _answers(edge, lines):
            failed |= "error" in answer
            sys.stdout.write(json.dumps(answer) + "\n")
        sys.stdout.flush()

    consume_as_available(_questions(edge, file), write_answers)
    sys.exit(int(failed))


def _questions(edge: EdgeModelProvider, file: Path) -> Iterator[_Question | str]:
    """Each line's question, or what is wrong with it."""
    for number, line in read_lines(file):
        try:
            decision, context = parse_question(parse_object(line), edge.decisions)
            check_size(context)
            yield _Question(decision.name, context)
        except ValueError as error:
            yield f"line {number}: {explain(error)}"


def _answers(edge: EdgeModelProvider, lines: list[_Question | str]) -> Iterator[dict[str, Any]]:
    """Neighbours about one context share a pass, and passes run side by side."""
    passes: list[tuple[list[str], Context]] = []
    for line in lines:
        if isinstance(line, str):
            continue
        if not passes or line.context != passes[-1][1] or line.decision in passes[-1][0]:
            passes.append(([], line.context))
        passes[-1][0].append(line.decision)
    results = chain.from_iterable(edge.classify_batch(passes))
    for line in lines:
        yield {"error": line} if isinstance(line, str) else next(results).line()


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
        context = asked.moment.parse(_context(text, asked.moment.main_field))
        check_size(context)
    except ValueError as error:
        raise InputError(explain(error)) from None
    result = edge.classify_sync(asked.name, context, edge.settings.patient_ms)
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
