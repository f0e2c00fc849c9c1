"""The command in which a person labels what the model is least sure of."""

import json
import re
import shlex
from collections import Counter
from pathlib import Path
from typing import Any

import click

from victor_edge import EdgeModelProvider
from victor_edge.cli.decide import with_provider
from victor_edge.decisions import Decisions
from victor_edge.decisions.names import explain, fold
from victor_edge.decisions.text import ends
from victor_edge.files import InputError
from victor_edge.runtime.settings import DEFAULT_LOG
from victor_edge.stages.recipe import Recipe
from victor_edge.teachers.cases import Case, is_decision_log, read_cases
from victor_edge.teachers.labels import ORIGIN
from victor_edge.teachers.review import Review

_SHOWN_CHARS = 300
# Logged text must not drive the terminal.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")


@click.command()
@click.argument("paths", nargs=-1, type=Path)
@click.option("--out", type=Path, help="For corrections.  [default: the decision log itself, or corrections.jsonl]")
@click.option("--gold", type=Path, help="For the holdout.  [default: gold.jsonl beside the corrections' file]")
@click.option("--gold-share", type=click.FloatRange(0, 1), default=0.25, help="Of conversations.  [default: 0.25]")
@click.option("--decision", "only", help="Only this decision.")
@click.option("--limit", type=click.IntRange(0), default=20, show_default=True, help="How many to show.")
@click.option("--config", type=Path, help="A recipe, for its own decisions.")
@with_provider
def review(
    edge: EdgeModelProvider,
    paths: tuple[Path, ...],
    out: Path | None,
    gold: Path | None,
    gold_share: float,
    only: str | None,
    limit: int,
    config: Path | None,
) -> None:
    """Label the least sure decisions in PATHS: decision logs, agents' logs or examples.

    By default, the `log` setting or ~/.victor-edge/log.jsonl. Disagreements with a teacher or a shadowed host come
    first. Each answer is saved at once: as a correction, or for some conversations in a gold holdout.
    """
    sources = [path.expanduser() for path in paths or [edge.settings.log or DEFAULT_LOG]]
    decisions = Decisions(Recipe.read(config).decisions) if config else edge.decisions
    try:
        name = decisions[only].name if only else None
    except ValueError as error:
        raise InputError(str(error)) from None
    if not all(map(is_decision_log, sources)):
        out = out or Path("corrections.jsonl")
    gold = gold or (out and out.with_name("gold.jsonl"))
    for output in filter(None, [out, gold]):
        if output.resolve() in [source.resolve() for source in sources]:
            raise InputError(f"{output}: this file is one of the inputs; give --out and --gold names of their own")
    cases = list(read_cases(sources, decisions, lambda problem: click.echo(f"Warning: {problem}", err=True)))
    if not cases and not all(map(is_decision_log, sources)):
        raise InputError(f"{sources[0]}: not a decision log, an agent's log or a file of examples")
    session = Review(cases, decisions, out, gold, gold_share)
    waiting = session.waiting(name)
    agreement = Counter(case.host_agrees for case in cases if name in (None, case.example.decision.name))
    shadowed = agreement[True] + agreement[False]
    if shadowed:
        click.echo(f"The host agreed with {agreement[True]} of {shadowed} shadowed decisions.")
    click.echo(f"Decisions to review: {len(waiting)}")
    _report(_go_through(session.queue(waiting, edge, limit), session), gold)


def _go_through(queue: list[Case], session: Review) -> Counter[Path]:
    """How many labels were saved in each file."""
    saved: Counter[Path] = Counter()
    try:
        for place, case in enumerate(queue, 1):
            _show(case, f"{place}/{len(queue)}" + (", for the holdout" if session.is_gold(case) else ""))
            file = _ask(case, session)
            if file:
                saved[file] += 1
    except click.Abort:
        click.echo()
    return saved


def _report(saved: Counter[Path], gold: Path | None) -> None:
    click.echo(f"Labels saved: {saved.total()}")
    for file, count in saved.items():
        use = "To judge a model by them: make gate HOLDOUT=" if file == gold else "To learn them: make all LOGS="
        click.echo(f"  {count} in {file}. {use}{shlex.quote(str(file))}")


def _show(case: Case, place: str) -> None:
    example, headline = case.example, case.example.decision.headline
    click.secho(f"\n[{place}] {example.decision.name}", bold=True)
    for field, value in example.context.model_dump(exclude_none=True).items():
        for item in value if isinstance(value, list) else [value]:
            click.echo(f"  {field}: {_text(item)}")
    if case.ours is not None:
        click.secho(f"  {headline}: {_text(case.ours)} ({case.confidence:.0%})", fg="yellow")
    if case.record and "host" in case.record:
        click.secho(f"  the host said: {_text(case.record['host'])}", fg="cyan")
    if case.theirs is not None:
        who = "the teacher" if (example.origin or "").startswith(ORIGIN) else "the label"
        origin = f" ({_text(example.origin.removeprefix(ORIGIN))})" if example.origin else ""
        click.secho(f"  {who}{origin} says: {_text(case.theirs)}", fg="cyan")
    if example.rationale:
        click.secho(f"  because: {_text(example.rationale)}", fg="cyan")


def _text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _UNPRINTABLE.sub(" ", ends(text, _SHOWN_CHARS, _SHOWN_CHARS))


def _ask(case: Case, session: Review) -> Path | None:
    """Asks until the reply is a label, and says where it was saved. Raises click.Abort to stop."""
    questions = case.example.decision.headline_questions
    labels = [question.member for question in questions if question.member] or list(questions[0].labels)
    # A number must not be mistaken for a label: 1 also spells "true", and a declared label may be a digit.
    numbered = {str(n): label for n, label in enumerate(labels, 1)}
    if len(labels) <= 2 or numbered.keys() & labels:
        numbered = {}
    click.echo("  " + "  ".join([f"{n} {label}" for n, label in numbered.items()] or labels))
    offered = [("=", "keeps ours", case.ours), ("+", "takes theirs", case.theirs)]
    shortcuts: dict[str, Any] = {key: value for key, _, value in offered if value is not None}
    hints = [f"{key} {meaning}" for key, meaning, _ in offered if key in shortcuts]
    while True:
        typed = click.prompt(f"Right answer ({', '.join([*hints, 'Enter skips, q quits'])})", "", show_default=False)
        typed = typed.strip()
        if not typed:
            return None
        if fold(typed) == "q":
            raise click.Abort
        words = typed.replace(",", " ").split() if questions[0].member else [typed]
        spelt = " ".join(numbered.get(word, word) for word in words)
        try:
            if typed not in shortcuts and not re.search(r"\w", typed):
                raise ValueError("expected one of the labels")
            return session.save(case, shortcuts.get(typed, spelt))
        except ValueError as error:
            click.echo(f"  {explain(error)}")
