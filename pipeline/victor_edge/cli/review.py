"""Correcting the logged decisions that the model was least sure of."""

import json
import re
from collections import Counter
from pathlib import Path

import click

from victor_edge import EdgeModelProvider
from victor_edge.cli.decide import with_provider
from victor_edge.decision_log.records import Record, host_agrees, moment_id, read_records
from victor_edge.decision_log.writer import LogWriter
from victor_edge.decisions import Decisions
from victor_edge.decisions.base import Decision
from victor_edge.decisions.names import explain
from victor_edge.decisions.text import ends
from victor_edge.files import InputError
from victor_edge.runtime.settings import DEFAULT_LOG

_SHOWN_CHARS = 300
# Logged text must not drive the terminal.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")


@click.command()
@click.argument("log", type=Path, required=False)
@click.option("--decision", "only", help="Only this decision.")
@click.option("--limit", type=click.IntRange(0), default=20, show_default=True, help="How many to show.")
@with_provider
def review(edge: EdgeModelProvider, log: Path | None, only: str | None, limit: int) -> None:
    """Correct the least sure decisions in LOG (by default the `log` setting, or ~/.victor-edge/log.jsonl).

    Disagreements with a shadowed host come first. Each correction is saved at once, in the log.
    """
    recorder = LogWriter(log or edge.settings.log or DEFAULT_LOG)
    try:
        name = only and edge.decisions[only].name
    except ValueError as error:
        raise InputError(str(error)) from None
    waiting, agreement = _survey(recorder.path, edge.decisions, name)
    if shadowed := agreement[True] + agreement[False]:
        click.echo(f"The host agreed with {agreement[True]} of {shadowed} shadowed decisions.")
    click.echo(f"Decisions to review: {len(waiting)}")
    saved = 0
    try:
        for place, record in enumerate(waiting[:limit], 1):
            decision = edge.decisions[record["decision_type"]]
            _show(record, decision, f"{place}/{min(limit, len(waiting))}")
            saved += _correct(recorder, record, decision, edge.decisions)
    except click.Abort:
        click.echo()
    click.echo(f"Labels saved: {saved}" + (f". To learn them: make all LOGS={recorder.path}" if saved else ""))


def _survey(path: Path, decisions: Decisions, only: str | None) -> tuple[list[Record], Counter[bool | None]]:
    """Each uncorrected question once, the most doubtful first; and how often a host agreed."""
    doubts: dict[tuple[str, str], tuple[tuple[bool, float], Record]] = {}
    corrected, agreement = set(), Counter[bool | None]()

    def skipped(number: int, why: str) -> None:
        click.echo(f"Warning: {path}:{number}: {why}", err=True)

    for number, record in read_records(path, skipped):
        try:
            if record["kind"] not in ("decision", "correction") or (only and record["decision_type"] != only):
                continue
            question = record["decision_type"], moment_id(record, decisions)
            if record["kind"] == "correction":
                corrected.add(question)
            elif (decision := decisions[record["decision_type"]]).learned:
                decision.moment.parse(record["input"])
                decision.answer(**record["answer"])
                agreement[agrees := host_agrees(record, decisions)] += 1
                rank = agrees is not False, float(record["confidence"])
                if question not in doubts or rank < doubts[question][0]:
                    doubts[question] = rank, record
        except (ValueError, KeyError, TypeError) as error:
            skipped(number, f"not a usable record: {explain(error)}")
    ranked = sorted((doubt for question, doubt in doubts.items() if question not in corrected), key=lambda d: d[0])
    return [record for _, record in ranked], agreement


def _show(record: Record, decision: Decision, place: str) -> None:
    click.secho(f"\n[{place}] {decision.name}", bold=True)
    for field, value in record["input"].items():
        for item in value if isinstance(value, list) else [value]:
            click.echo(f"  {field}: {_text(item)}")
    ours = _text(record["answer"][decision.headline])
    click.secho(f"  {decision.headline}: {ours} ({float(record['confidence']):.0%})", fg="yellow")
    if "host" in record:
        click.secho(f"  the host said: {_text(record['host'])}", fg="cyan")


def _text(value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return _UNPRINTABLE.sub(" ", ends(text, _SHOWN_CHARS, _SHOWN_CHARS))


def _correct(recorder: LogWriter, record: Record, decision: Decision, decisions: Decisions) -> bool:
    """Asks until the reply is a label, and says whether one was saved. Raises click.Abort to stop."""
    questions = decision.headline_questions
    labels = [question.member for question in questions if question.member] or list(questions[0].labels)
    # A number must not be mistaken for a label: 1 also spells "true", and a declared label may be a digit.
    numbered = {str(n): label for n, label in enumerate(labels, 1)} if len(labels) > 2 else {}
    numbered = {} if numbered.keys() & labels else numbered
    click.echo("  " + "  ".join([f"{n} {label}" for n, label in numbered.items()] or labels))
    while typed := click.prompt("Right answer (= keeps ours, Enter skips, q quits)", "", show_default=False).strip():
        if typed.lower() == "q":
            raise click.Abort
        words = typed.replace(",", " ").split() if questions[0].member else [typed]
        right = (
            record["answer"][decision.headline]
            if typed == "="
            else " ".join(numbered.get(word, word) for word in words)
        )
        try:
            recorder.correct(record["id"], {decision.headline: right}, decisions)
        except ValueError as error:
            click.echo(f"  {explain(error)}")
        else:
            return True
    return False
