"""Fits the guard's thresholds, and scores it.

    python eval/guard.py fit RUN/dataset/validation.jsonl [--model GGUF]
    python eval/guard.py score [--model GGUF]

The peers' rules are written from the sources of Gemini CLI (loopDetectionService.ts) and OpenHands (stuck_detector.py),
without Gemini CLI's LLM judge and its rule for streamed text.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import click

from victor_edge import Advice, EdgeModelProvider, Guard
from victor_edge.budget import BudgetCalibrator, BudgetSignals, read_outcomes
from victor_edge.cli.decide import with_provider
from victor_edge.decisions.history import Step
from victor_edge.files.lines import read_objects
from victor_edge.guard.advice import NUDGES
from victor_edge.guard.options import LONG_REPLY, THRESHOLDS_FILE
from victor_edge.logs.reading import Skipped, read_logs
from victor_edge.logs.transcript import Transcript
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS

Row = dict[str, Any]

# The false alarms that are allowed on validation data.
NUDGED_REAL_REPLIES = 0.005
NUDGED_WRITTEN_REPLIES = 0.015
WARNED_REAL_STEPS = 0.004
WARNED_WRITTEN_RUNS = 0.02
STOPPABLE_WRITTEN_RUNS = 0.005
LONG_SHARE = 0.72
"""Of the replies in `wide-train` that need nothing. They keep their natural shares."""
HEALTHY_RUNS = Path(__file__).with_name("healthy-runs.jsonl")
"""Model-written batches, polls and progress. Those in the validation split share their patterns with training."""
CANDIDATES = [*(n / 100 for n in range(60, 100)), 0.993, 0.996, 0.999]
SHARED = click.option("--shared", type=Path, default=Path(__file__).parents[2] / "shared", show_default=True)
with_patient_provider = partial(with_provider, timeout_ms=LONGEST_TIMEOUT_MS)


def read_rows(path: Path, decision: str) -> list[Row]:
    return [row for _, row in read_objects(path) if row["decision_type"] == decision]


def read_runs(shared: Path, split: str) -> Iterator[Transcript]:
    paths = [shared / "transcripts" / f"{prefix}{split}.jsonl.xz" for prefix in ("", "wide-")]
    return (run for run in read_logs(paths, Skipped(), redact=False) if isinstance(run, Transcript))


def needs_action(row: Row) -> bool:
    return row["output"].get("is_loop") or row["output"].get("action") in NUDGES


def is_real(row: Row) -> bool:
    return "#" in row.get("id", "")  # A real moment's id is `source#conversation@place`.


def conversations(context: Row) -> Iterator[list[Row]]:
    """An example as chat messages, at each point where a host would ask the guard."""
    messages: list[Row] = [{"role": "user", "content": context["user_message"]}] if context.get("user_message") else []
    for number, step in enumerate(context.get("steps") or [{"text": context.get("response")}]):
        messages.append({"role": "assistant", "content": step.get("text")})
        if step.get("tool"):
            messages[-1]["tool_calls"] = [{"id": str(number), "name": step["tool"], "args": step.get("arguments")}]
            result = {"content": step.get("result") or "", "is_error": bool(step.get("is_error"))}
            messages.append({"role": "tool", "tool_call_id": str(number)} | result)
        yield messages


def alarms(guard: Guard, rows: Iterable[Row]) -> list[float]:
    """For each example, the highest confidence with which the guard acts on it, or zero if it never does."""
    highest = []
    for row in rows:
        advice = [checked(guard.check(messages, tools=True)) for messages in conversations(row["input"])]
        # A nudge disturbs a healthy run, but does not catch a loop.
        ignored = ("none", "nudge") if row["output"].get("is_loop") else ("none",)
        highest.append(max((one.confidence for one in advice if one.action not in ignored), default=0.0))
    return highest


def checked(advice: Advice) -> Advice:
    if advice.error:
        raise click.ClickException(advice.error)
    return advice


def share(confidences: Sequence[float], threshold: float = 1e-9) -> float:
    return fmean(confidence >= threshold for confidence in confidences) if confidences else 0.0


def replay(guard: Guard, run: Transcript) -> tuple[int, int | None]:
    """The warnings in a run, and the calls that it made before the guard stopped it, if it did."""
    warnings = calls = 0
    for turn in run.turns:
        for place, advice in guard.replay(turn, tools=False):  # Without tools, replies cost no time.
            warnings += checked(advice).action == "warn"
            if advice.action == "stop":
                return warnings, calls + sum(bool(step.tool) for step in turn.steps[: place + 1])
        calls += len(turn.tools)
    return warnings, None


def steps_in(runs: Iterable[Transcript]) -> int:
    return sum(len(turn.steps) for run in runs for turn in run.turns)


main = click.Group(help=__doc__)


@main.command()
@click.argument("validation", type=Path)
@click.option("--out", type=Path, default=THRESHOLDS_FILE, show_default=True)
@SHARED
@with_patient_provider
def fit(edge: EdgeModelProvider, validation: Path, out: Path, shared: Path) -> None:
    """Writes the lowest thresholds that keep false alarms rare on the VALIDATION examples and their transcripts."""
    replies = [row for row in read_rows(validation, "CONTINUATION_ACTION") if "action" in row["output"]]
    histories = [row for row in read_rows(validation, "LOOP_DETECTION") if "is_loop" in row["output"]]
    held_out = {row.get("id", "").partition("@")[0] for row in replies + histories}
    runs = [run for run in read_runs(shared, "train") if run.id in held_out and run.success is not False]
    if not runs:
        raise click.ClickException(f"{validation}: none of its conversations is among the training transcripts")
    thresholds = fit_nudges(edge, replies) | fit_loops(edge, [row for row in histories if not is_real(row)], runs)
    out.write_text(json.dumps(thresholds, indent=2) + "\n")


def fit_nudges(edge: EdgeModelProvider, replies: list[Row]) -> dict[str, float]:
    """Short and long replies each get half of the false alarms that are allowed among all real ones."""
    eager, thresholds = Guard(edge, nudge_threshold=0, long_nudge_threshold=0), {}
    for name, is_long in ("nudge_threshold", False), ("long_nudge_threshold", True):
        natural_share = LONG_SHARE if is_long else 1 - LONG_SHARE
        rows = [row for row in replies if (len(row["input"]["response"]) > LONG_REPLY) == is_long]
        stops = alarms(eager, filter(needs_action, rows))
        real = alarms(eager, (row for row in rows if is_real(row) and not needs_action(row)))
        written = alarms(eager, (row for row in rows if not is_real(row) and not needs_action(row)))
        allowances = (real, NUDGED_REAL_REPLIES / 2 / natural_share), (written, NUDGED_WRITTEN_REPLIES)
        least = thresholds[name] = lowest(
            t for t in CANDIDATES if all(share(found, t) <= allowed for found, allowed in allowances)
        )
        print(f"{name} {least}: {share(real, least):.2%} of {len(real)} real replies that need nothing,")
        print(f"{share(written, least):.2%} of {len(written)} written ones, {share(stops, least):.1%} of early stops")
    return thresholds


def fit_loops(edge: EdgeModelProvider, written: list[Row], runs: list[Transcript]) -> dict[str, float]:
    eager = Guard(edge, warn_threshold=0, max_nudges=0)
    loops = alarms(eager, filter(needs_action, written))
    healthy = alarms(eager, read_rows(HEALTHY_RUNS, "LOOP_DETECTION"))
    alarmed = [run for run in runs if replay(eager, run)[0]]

    def warned(threshold: float) -> float:
        return sum(replay(Guard(edge, warn_threshold=threshold), run)[0] for run in alarmed) / steps_in(runs)

    def stops_a_success(threshold: float) -> bool:
        guard = Guard(edge, warn_threshold=warn, stop_threshold=threshold)
        return any(replay(guard, run)[1] is not None for run in alarmed if run.success)

    warn = lowest(t for t in CANDIDATES if share(healthy, t) <= WARNED_WRITTEN_RUNS and warned(t) <= WARNED_REAL_STEPS)
    print(f"warn from {warn}: {warned(warn):.2%} of {steps_in(runs):,} steps in {len(runs)} runs that did not fail,")
    print(f"{share(healthy, warn):.2%} of {len(healthy)} written healthy runs, {share(loops, warn):.1%} of loops")
    stop = lowest(
        t for t in CANDIDATES if t >= warn and share(healthy, t) <= STOPPABLE_WRITTEN_RUNS and not stops_a_success(t)
    )
    print(f"stop from {stop}: {share(loops, stop):.1%} of written loops")
    return {"warn_threshold": warn, "stop_threshold": stop}


def lowest(fitting: Iterator[float]) -> float:
    threshold = next(fitting, None)
    if threshold is None:
        print("No threshold keeps this kind of false alarm rare enough; taking the highest.")
    return threshold or CANDIDATES[-1]


@main.command()
@SHARED
@with_patient_provider
def score(edge: EdgeModelProvider, shared: Path) -> None:
    """Scores the guard on the test data, with the thresholds that `fit` wrote."""
    guard = Guard(edge)
    cases = shared / "behaviours/test.jsonl"
    histories, replies = read_rows(cases, "LOOP_DETECTION"), read_rows(cases, "CONTINUATION_ACTION")
    wide = read_rows(shared / "field/wide-test.jsonl.xz", "CONTINUATION_ACTION")
    real = [row for row in wide if row.get("ends_turn") and "action" in row["output"]]
    print("| Cases | Number | The guard acts on | Target |\n|---|---|---|---|")
    for name, rows, needing, target in [
        ("Healthy runs", histories, False, "3% at most"),
        ("Loops", histories, True, "85%"),
        ("Replies that need nothing", replies, False, "2% at most"),
        ("Early stops", replies, True, "80%"),
        ("Real replies that need nothing", real, False, "0.5% at most"),
        ("Real early stops", real, True, ""),
    ]:
        found = alarms(guard, (row for row in rows if bool(needs_action(row)) == needing))
        print(f"| {name} | {len(found):,} | {share(found):.2%} | {target} |", flush=True)
    runs = [run for run in read_runs(shared, "test") if run.success is not None]
    replays = [replay(guard, run) for run in runs]
    print_false_alarms([(run, *done) for run, done in zip(runs, replays, strict=True) if run.success])
    print_savings(runs, [stopped_at for _, stopped_at in replays], shared / "budget/outcomes.jsonl")


def print_false_alarms(successes: list[tuple[Transcript, int, int | None]]) -> None:
    runs = [run for run, _, _ in successes]
    steps = steps_in(runs)
    print(f"\n| {len(runs)} successful runs, {steps:,} steps | Steps with a warning | Runs stopped |\n|---|---|---|")
    stopped = sum(stopped_at is not None for _, _, stopped_at in successes)
    print(f"| The guard | {sum(warnings for _, warnings, _ in successes) / steps:.2%} | {stopped} |")
    for name, rule in {"Gemini CLI's rule": gemini_cli, "OpenHands' rules": openhands}.items():
        fired = [sum(rule(turn.steps[: n + 1]) for turn in run.turns for n in range(len(turn.steps))) for run in runs]
        print(f"| {name} | {sum(fired) / steps:.2%} | fires in {sum(map(bool, fired))} |")


def print_savings(runs: list[Transcript], stops: list[int | None], outcomes: Path) -> None:
    """Each agent's budget is learned from its runs of other tasks."""
    tested = {run.task for run in runs}
    past = [outcome for outcome in read_outcomes(outcomes) if outcome.task not in tested]
    calibrator, budgets = BudgetCalibrator(), {}
    for agent in {run.agent for run in runs}:
        found = calibrator.recommend(BudgetSignals.of(outcome for outcome in past if outcome.agent == agent))
        budgets[agent] = found.recommended_tool_call_budget if calibrator.is_sure(found) else None
    calls = [sum(len(turn.tools) for turn in run.turns) for run in runs]
    limits = {
        "The guard": [[stop] for stop in stops],
        "The budget": [[budgets[run.agent]] for run in runs],
        "Both": [[stop, budgets[run.agent]] for run, stop in zip(runs, stops, strict=True)],
    }
    print(f"\n| {len(runs)} benchmark runs, {sum(calls):,} calls | Calls saved | Successes kept |\n|---|---|---|")
    for name, by_run in limits.items():
        made = [min(n for n in [total, *limit] if n is not None) for total, limit in zip(calls, by_run, strict=True)]
        kept = fmean(n == total for run, n, total in zip(runs, made, calls, strict=True) if run.success)
        print(f"| {name} | {1 - sum(made) / sum(calls):.1%} | {kept:.1%} |")


def repeats(items: Sequence[object], period: int, times: int) -> bool:
    """Whether the items end with one cycle, that many times running."""
    last = items[-period * times :]
    return len(last) == period * times and last[period:] == last[:-period]


def gemini_cli(steps: list[Step]) -> bool:
    """A cycle of one to five calls, five times running. Results are not compared."""
    calls = [(step.tool, step.arguments) for step in steps if step.tool]
    return bool(steps and steps[-1].tool) and any(repeats(calls, period, 5) for period in range(1, 6))


def openhands(steps: list[Step]) -> bool:
    """An action includes the thought that came with it."""
    recent = steps[-10:]
    acted = [step for step in recent if step.tool]
    actions = [(step.text, step.tool, step.arguments) for step in acted]
    exchanges = [(action, step.result) for action, step in zip(actions, acted, strict=True)]
    same_error = repeats(actions, 1, 4) and all(step.is_error for step in acted[-4:])
    monologue = len(recent) >= 3 and not any(step.tool for step in recent[-3:])
    return repeats(exchanges, 1, 4) or same_error or monologue or repeats(exchanges, 2, 3)


if __name__ == "__main__":
    main()
