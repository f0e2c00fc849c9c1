"""Replays the calibrator beside Victor's formula, and lets it recover from a limit that was too tight.

python eval/budget.py OUTCOMES [--agent mini-swe --cut 20]
"""

import argparse
import random
from pathlib import Path
from statistics import mean

from victor_edge.budget import BudgetCalibrator, BudgetSettings, BudgetSignals, Outcome, read_outcomes
from victor_edge.budget.replay import Policy, by_agent, enforced, replay


def victors_formula(baseline: int) -> Policy:
    """The budget of victor-ai 0.17.0, as if every run were rated and its confidence gate were passed."""

    def policy(signals: BudgetSignals) -> int:
        succeeded = sum(count for run, count in signals.runs.items() if run.success) / sum(signals.runs.values())
        return min(150, max(30, round(30 + succeeded * (baseline - 30))))

    return policy


def cut(runs: list[Outcome], limit: int) -> list[Outcome]:
    return [run._replace(calls=limit, success=False, hit_limit=True) if run.calls > limit else run for run in runs]


def compare(agents: dict[str, list[Outcome]]) -> None:
    policies = {}
    for baseline in (2000, 100):
        policies[f"ours, {baseline}"] = enforced(BudgetCalibrator(BudgetSettings(tool_call_budget=baseline)))
        policies[f"Victor, {baseline}"] = victors_formula(baseline)
    scores = {agent: replay(runs, policies) for agent, runs in agents.items()}
    print("Successes kept / calls saved, by policy and baseline\n")
    print("| Agent | Runs |", " | ".join(policies), "|\n" + "|---" * (len(policies) + 2) + "|")
    for agent, row in scores.items():
        cells = [f"{score.successes_kept:.1%} / {score.calls_saved:.1%}" for score in row.values()]
        print(f"| {agent} | {len(agents[agent])} |", " | ".join(cells), "|")
    columns = [[row[name] for row in scores.values()] for name in policies]
    cells = [f"{mean(s.successes_kept for s in c):.1%} / {mean(s.calls_saved for s in c):.1%}" for c in columns]
    print("| Mean | |", " | ".join(cells), "|\n")
    chance = random.Random(0)
    samples = [chance.sample(runs, 100) for runs in agents.values() if len(runs) >= 100 for _ in range(200)]
    confidences = [BudgetCalibrator().recommend(BudgetSignals.of(sample)).confidence for sample in samples]
    print(f"Lowest confidence in {len(samples)} samples of 100 runs: {min(confidences, default=None)}")


def recover(runs: list[Outcome], limit: int, rounds: int = 8) -> None:
    calibrator = BudgetCalibrator()
    print("Uncut:", calibrator.recommend(BudgetSignals.of(runs)).recommended_tool_call_budget)
    for remembers in (True, False):
        for baseline in (limit, 100, 2000):
            budgets, history = [limit], []
            for _ in range(rounds):
                history = (history if remembers else []) + cut(runs, budgets[-1])
                budgets.append(calibrator.recommend(BudgetSignals.of(history), baseline).recommended_tool_call_budget)
            print(f"Baseline {baseline}, learning from {'all rounds' if remembers else 'the last round'}:", *budgets)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("outcomes", type=Path)
    parser.add_argument("--agent", default="mini-swe", help="whose history to cut")
    parser.add_argument("--cut", type=int, default=20)
    args = parser.parse_args()
    agents = by_agent(read_outcomes(args.outcomes))
    compare(agents)
    recover(agents[args.agent], args.cut)
