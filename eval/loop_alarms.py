"""False loop alarms in successful runs, and loop F1, for our model and for two agents' rules.

    python eval/loop_alarms.py TRANSCRIPTS.jsonl EXAMPLES.jsonl

The rules are written from the sources of Gemini CLI (loopDetectionService.ts) and OpenHands (stuck_detector.py).
Left out are Gemini CLI's LLM judge and its rule for repeated text, which reads a reply as it streams.
In a run a rule sees the whole turn so far. A labelled example holds only the last six steps.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import click

from victor_edge import EdgeModelProvider
from victor_edge.cli.decide import with_provider
from victor_edge.decisions.history import Step, StepsContext
from victor_edge.files.examples import read_examples
from victor_edge.logs.reading import Skipped, read_logs
from victor_edge.logs.transcript import Transcript

Detector = Callable[[list[Step]], bool]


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


def ours(edge: EdgeModelProvider) -> Detector:
    def alarm(steps: list[Step]) -> bool:
        result = edge.classify_sync("LOOP_DETECTION", StepsContext(steps=steps), timeout_ms=60_000)
        if result.error:
            raise click.ClickException(result.error)
        return result.output.is_loop

    return alarm


def row(name: str, detector: Detector, runs: list[Transcript], labelled: list[tuple[list[Step], bool]]) -> str:
    alarms = [[detector(turn.steps[: n + 1]) for turn in run.turns for n in range(len(turn.steps))] for run in runs]
    answers = [(detector(steps), is_loop) for steps, is_loop in labelled]
    hits, raised, loops = answers.count((True, True)), *map(sum, zip(*answers, strict=True))
    of_steps, of_runs = sum(map(sum, alarms)) / sum(map(len, alarms)), sum(map(any, alarms)) / len(alarms)
    precision = f"{hits / raised:.2f}" if raised else "-"
    scores = f"{precision} | {hits / loops:.2f} | {2 * hits / (raised + loops):.2f}"
    return f"| {name} | {of_steps:.2%} | {of_runs:.1%} | {scores} |"


@click.command(help=__doc__)
@click.argument("transcripts", type=Path)
@click.argument("examples", type=Path)
@with_provider
def main(edge: EdgeModelProvider, transcripts: Path, examples: Path) -> None:
    found = read_logs([transcripts], skipped := Skipped(), redact=False)
    runs = [run for run in found if isinstance(run, Transcript) and run.success]
    labelled = [
        (example.context.steps, example.output["is_loop"])
        for example in read_examples([examples])
        if isinstance(example.context, StepsContext) and "is_loop" in example.output
    ]
    loops = sum(is_loop for _, is_loop in labelled)
    if skipped.count or not runs or not loops:
        raise click.ClickException("\n".join(["needs whole, successful runs and labelled loops", *skipped.lines()]))
    steps = sum(len(turn.steps) for run in runs for turn in run.turns)
    print(f"{len(runs):,} successful runs with {steps:,} steps; {len(labelled):,} examples with {loops:,} loops\n")
    print("| | Steps with an alarm | Runs with an alarm | Precision | Recall | F1 |\n|---|---|---|---|---|---|")
    for name, detector in {"Ours": ours(edge), "Gemini CLI's rule": gemini_cli, "OpenHands' rules": openhands}.items():
        print(row(name, detector, runs, labelled), flush=True)


if __name__ == "__main__":
    main()
