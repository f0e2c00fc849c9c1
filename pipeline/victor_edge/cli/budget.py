"""`victor-edge budget`: see what is known, get a budget, and try it on past runs."""

import json
from collections.abc import Callable, Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from victor_edge.budget import BudgetCalibrator, BudgetSettings, BudgetSignalReader, BudgetSignals, read_outcomes
from victor_edge.budget.history import History
from victor_edge.budget.reader import VICTOR_DB
from victor_edge.decisions.names import resolve
from victor_edge.files import InputError

_DEFAULTS = BudgetSettings()
_FILE = click.Path(dir_okay=False, path_type=Path)
_PLOTTED_SHARES = (0.8, 0.85, 0.9, 0.95, 0.98)
_DB = click.option("--db", type=_FILE, help=f"Victor's database. Without --outcomes, {VICTOR_DB}.")
_POLICY = (
    click.option("--outcomes", type=_FILE, help="Past runs, as JSON Lines or CSV."),
    click.option("--agent", help="Use only this agent's runs."),
    click.option(
        "--baseline",
        "tool_call_budget",
        type=click.IntRange(1),
        default=_DEFAULTS.tool_call_budget,
        help="The budget without calibration.",
    ),
    click.option(
        "--keep",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        default=_DEFAULTS.keep,
        help="The share of successful runs to keep.",
    ),
    click.option(
        "--min-confidence",
        "tool_budget_calibration_min_confidence",
        type=click.FloatRange(0, 1),
        default=_DEFAULTS.tool_budget_calibration_min_confidence,
        help="Below this, a host keeps the baseline.",
    ),
    click.option("--min-budget", type=click.IntRange(1), default=_DEFAULTS.min_budget, help="The lower bound."),
    click.option("--max-budget", type=click.IntRange(1), default=_DEFAULTS.max_budget, help="The upper bound."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
)


def _policy_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_POLICY):
        command = option(command)
    return command


@click.group(context_settings={"show_default": True})
def budget() -> None:
    """Learn a tool-call budget from the outcomes of past runs."""


@budget.command()
@_DB
@_policy_options
def status(as_json: bool, **options: Any) -> None:
    """Show the evidence, and whether it is enough to change the budget."""
    calibrator, signals = _read(options)
    history, found = History(signals.runs), calibrator.recommend(signals)
    facts = {
        "runs": history.runs,
        "successes": history.successes,
        "stopped_by_a_limit": history.stopped,
        "runs_without_a_verdict": sum(signals.runs.values()) - history.runs,
        "agents": [agent for agent in signals.agents if agent],
        "task_types": signals.task_types,
        "rated_sessions": signals.sessions,
        "failed_sessions": signals.failed_sessions,
        "mean_reward": signals.mean_reward,
        "tools_with_q_values": len(signals.tools),
        "confidence": found.confidence,
        "min_confidence": calibrator.settings.tool_budget_calibration_min_confidence,
        "enough_evidence": calibrator.is_sure(found),
    }
    if as_json:
        click.echo(json.dumps(facts | {"problems": signals.problems}))
        return
    for name, fact in facts.items():
        shown = (", ".join(fact) or None) if isinstance(fact, list) else fact
        click.echo(f"{name.replace('_', ' '):<24}{'-' if shown is None else shown}")


@budget.command()
@_DB
@click.option("--task-type", help="Recommend for this type of task.")
@_policy_options
def recommend(as_json: bool, task_type: str | None, **options: Any) -> None:
    """Print the smallest budget that keeps a share of successful runs."""
    calibrator, signals = _read(options)
    if task_type and signals.task_types:
        _known("task type", task_type, signals.task_types)
    found = calibrator.recommend(signals, task_type=task_type)
    typed = {} if task_type else calibrator.by_task_type(signals)
    if as_json:
        by_type = {"by_task_type": {name: asdict(each) for name, each in typed.items()}} if typed else {}
        click.echo(json.dumps(asdict(found) | by_type))
        return
    gate = "" if calibrator.is_sure(found) else ", too low to be applied"
    click.echo(f"{found.recommended_tool_call_budget} calls (confidence {found.confidence}{gate})\n{found.rationale}")
    for name, each in typed.items():
        click.echo(f"  {name}: {each.recommended_tool_call_budget} calls (confidence {each.confidence})")


@budget.command()
@_policy_options
@click.option("--splits", type=click.IntRange(1), default=200, help="How many random halvings of the tasks.")
@click.option("--seed", default=0, help="Seeds the halvings.")
@click.option("--plot", "picture", type=_FILE, help="Write an SVG of successes kept against calls saved.")
def replay(as_json: bool, splits: int, seed: int, picture: Path | None, **options: Any) -> None:
    """Learn a budget from half of each agent's tasks, and see what it does to the rest."""
    from victor_edge.budget import plot, replay

    settings = BudgetSettings.parse(options, "options")
    if not settings.outcomes:
        raise click.UsageError("Missing option '--outcomes'.")
    if picture:
        plot.check_plot_path(picture)
    agents = replay.by_agent(read_outcomes(settings.outcomes))
    if not agents:
        raise InputError(f"{settings.outcomes}: holds no runs")
    policies = {
        keep: replay.enforced(BudgetCalibrator(settings.model_copy(update={"keep": keep})))
        for keep in {settings.keep, *(_PLOTTED_SHARES if picture else ())}
    }
    curves = {}
    for agent in [_known("agent", settings.agent, agents)] if settings.agent else agents:
        try:
            curves[agent] = replay.replay(agents[agent], policies, splits, seed)
        except ValueError as error:
            click.echo(f"{agent or settings.outcomes}: {error}", err=True)
    if not curves:
        raise InputError(f"{settings.outcomes}: nothing to replay")
    if picture:
        plot.write_plot(picture, curves, settings.keep)
    scores = {agent or "all runs": curve[settings.keep] for agent, curve in curves.items()}
    if as_json:
        click.echo(json.dumps({agent: asdict(score) for agent, score in scores.items()}))
        return
    click.echo(f"{'agent':<24}{'median budget':>13}{'successes kept':>16}{'calls saved':>13}")
    for agent, score in scores.items():
        click.echo(f"{agent:<24}{score.budget:>13.0f}{score.successes_kept:>16.1%}{score.calls_saved:>13.1%}")


def _read(options: dict[str, Any]) -> tuple[BudgetCalibrator, BudgetSignals]:
    settings = BudgetSettings.parse(options, "options")
    signals = BudgetSignalReader(settings.db or (None if settings.outcomes else VICTOR_DB), settings.outcomes).read()
    for problem in signals.problems:
        click.echo(f"Not read: {problem}", err=True)
    if settings.agent:
        signals = signals.where("agent", _known("agent", settings.agent, signals.agents))
    return BudgetCalibrator(settings), signals


def _known(what: str, name: str, known: Collection[str]) -> str:
    try:
        return resolve(what, name, known)
    except ValueError as error:
        raise InputError(str(error) if any(known) else f"no run names its {what}") from None
