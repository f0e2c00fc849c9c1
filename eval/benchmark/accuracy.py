"""How often each system is right. Nothing here is timed."""

import json

import numpy as np

from benchmark import peers
from benchmark.workload import OURS, Blocks, Line, System, Workload, system_of
from victor_edge.budget import BudgetCalibrator, BudgetSignals, read_outcomes
from victor_edge.budget.replay import by_agent, enforced, replay
from victor_edge.decisions import BUILT_IN
from victor_edge.runtime.prompt import assemble_prompt

_RESAMPLES = 1000


def accuracy(work: Workload) -> Blocks:
    yield "The mean over decisions of the headline field's accuracy (micro F1 for a set), with its 95% interval."
    yield "For behaviours it is the mean over kinds, and every field must be right."
    systems = {name: system_of(work.provider(**settings)) for name, settings in OURS.items()} | peers.trained(work)
    means, details = {name: {"System": name} for name in systems}, []
    for title, path in work.test_sets.items():
        moments = work.moments(path)
        groups = sorted({_group(example) for moment in moments for example in moment})
        rows = [{f"{title}, {sum(map(len, moments)):,} examples": f"`{group}`"} for group in groups]
        for name, system in systems.items():
            counts = _count(system, moments, groups)
            # Whole moments are resampled, since their decisions are related.
            draws = np.random.default_rng(0).integers(len(counts), size=(_RESAMPLES, len(counts)))
            low, high = np.percentile([np.nanmean(_scores(counts[draw])) for draw in draws], [2.5, 97.5])
            means[name][title] = f"{np.nanmean(_scores(counts)):.3f} ({low:.3f} to {high:.3f})"
            for row, score in zip(rows, _scores(counts), strict=True):
                row[name] = f"{score:.3f}"
        details.append(rows)
    yield list(means.values())
    yield from details


def prompts(work: Workload) -> Blocks:
    """Victor's prompt sections for labelled messages: tokens saved, against needed sections dropped."""
    every = json.loads((work.shared / "victor/sections.json").read_bytes()).values()
    sections = [section for section in every if section["focus"]]
    texts = {section["focus"]: section["text"] for section in sections}
    examples = [line for moment in work.moments() for line in moment if "sections" in line["output"]]
    needs = [set(example["output"]["sections"]) for example in examples]
    stock = {section["focus"] for section in sections if section["in_stock_request"]}
    choices = {"Every section": [set(texts)] * len(needs), "Victor's stock": [stock] * len(needs), "As labelled": needs}
    for most in (2, 4, 6):
        edge = work.provider(decisions={"prompt_focus": {"max_sections": most}})
        assembled = [assemble_prompt(edge, texts, **example["input"]) for example in examples]
        choices[f"`max_sections: {most}`"] = [set(prompt.sections) for prompt in assembled]
    rows = []
    for name, chosen in choices.items():
        tokens = sum(section["tokens"] for names in chosen for section in sections if section["focus"] in names)
        dropped = sum(map(len, map(set.difference, needs, chosen))) / sum(map(len, needs))
        rows.append({"Prompt": name, "Tokens": tokens / len(needs), "Needed sections dropped": f"{dropped:.1%}"})
    yield rows


def budgets(work: Workload) -> Blocks:
    """The calibrator's replay, beside that of victor-ai 0.17.0's formula as if its confidence gate were passed."""

    def victors(signals: BudgetSignals) -> int:
        succeeded = sum(count for run, count in signals.runs.items() if run.success) / sum(signals.runs.values())
        return round(30 + succeeded * 70)

    policies, rows = {"Ours": enforced(BudgetCalibrator()), "Victor's, from a baseline of 100": victors}, []
    for agent, runs in by_agent(read_outcomes(work.shared / "budget/outcomes.jsonl")).items():
        cells = {name: f"{s.successes_kept:.1%} / {s.calls_saved:.1%}" for name, s in replay(runs, policies).items()}
        rows.append({"Successes kept / calls saved": f"{agent}, {len(runs)} runs"} | cells)
    yield rows


def _group(example: Line) -> str:
    return example.get("kind") or example["decision_type"]


def _count(system: System, moments: list[list[Line]], groups: list[str]) -> np.ndarray:
    """By moment and group: the points that the system made, and those that it could have made."""
    counts = np.zeros((len(moments), len(groups), 2))
    for place, moment in enumerate(moments):
        answers = system([example["decision_type"] for example in moment], moment[0]["input"])
        for example, answer in zip(moment, answers, strict=True):
            counts[place, groups.index(_group(example))] += _points(example, answer["output"])
    return counts


def _points(example: Line, given: Line) -> tuple[int, int]:
    wanted, headline = example["output"], BUILT_IN[example["decision_type"]].headline
    if "kind" in example:
        return wanted.items() <= given.items(), 1
    if headline not in wanted:
        return 0, 0
    if isinstance(wanted[headline], list):
        return 2 * len(set(wanted[headline]) & set(given[headline])), len(wanted[headline] + given[headline])
    return wanted[headline] == given[headline], 1


def _scores(counts: np.ndarray) -> np.ndarray:
    made, possible = counts.sum(axis=0).T
    return made / np.where(possible, possible, np.nan)
