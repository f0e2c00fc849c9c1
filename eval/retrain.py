"""What retraining gains and loses, and how few examples a declared decision needs.

    python eval/retrain.py policies|team|banking77 [--base GGUF]

It needs the real data. Each figure comes from a whole run of a recipe, and is scored through the runtime.
"""

import csv
import random
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from zlib import crc32

import click
import yaml

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.files.examples import Example, parse_example, read_examples, write_examples
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS
from victor_edge.stages import scoring
from victor_edge.stages.evaluate import answer_all
from victor_edge.stages.evaluation import Evaluation
from victor_edge.stages.pipeline import Run
from victor_edge.stages.recipe import Recipe


def marks(model: Path, examples: list[Example]) -> list[scoring.Mark]:
    with EdgeModelProvider(EdgeSettings(model=str(model), timeout_ms=LONGEST_TIMEOUT_MS)) as edge:
        return answer_all(edge, [example for example in examples if example.decision.headline in example.output])[0]


def finish(run: Run) -> tuple[Path, str]:
    """The packaged model, and the CPU seconds that the whole run took."""
    start = time.process_time()
    return run.package() / SHIPPED.name, f"{time.process_time() - start:.0f}"


def retraining(base: Path, folder: Path, lines: list[Example], holdout: list[Path]) -> Run:
    write_examples(folder / "logs.jsonl", lines)
    recipe = Recipe.read(Path("configs/retrain.yaml")).with_overrides("shrink", base=str(base))
    return Run(recipe, folder / "run", [folder / "logs.jsonl"], holdout=holdout)


def policies(shared: Path, base: Path, out: Path) -> list[list[str]]:
    """Twenty corrections, and the share of twenty other wordings that follow them."""
    field = list(read_examples([shared / "field/test.jsonl.xz"]))
    before = marks(base, field)
    table = [["Policy", "Followed before", "After", "Field test, its decision", "The others", "CPU seconds"]]
    for number, (name, policy) in enumerate(yaml.safe_load(Path("eval/policies.yaml").read_bytes()).items()):
        line = {"decision_type": policy["decision"], "output": policy["output"]}
        taught, unseen = (
            [parse_example(line | {"input": x}) for x in policy[k]] for k in ("corrections", "paraphrases")
        )
        model, seconds = finish(retraining(base, out / str(number), taught, []))
        changes = {key: found.change for key, found in scoring.changes(before, marks(model, field)).items()}
        own, _ = changes.pop(policy["decision"]), changes.pop("mean")
        followed = (f"{scoring.mean_score(marks(file, unseen)):.0%}" for file in (base, model))
        table.append([name, *followed, f"{own:+.3f}", f"{fmean(changes.values()):+.4f}", seconds])
    return table


def team(shared: Path, base: Path, out: Path) -> list[list[str]]:
    """The sources that only `wide-train` has stand for a team. A third of their conversations are held out."""
    seen = {example.source for example in read_examples([shared / "field/train.jsonl.xz"])}
    theirs = [e for e in read_examples([shared / "field/wide-train.jsonl.xz"]) if e.source not in seen]
    theirs = [replace(e, group=str(e.id).partition("@")[0], origin="teacher:wide-train") for e in theirs]
    held = {example.group for example in theirs if crc32(str(example.group).encode()) % 3 == 0}
    write_examples(out / "holdout.jsonl", (example for example in theirs if example.group in held))
    pool = [example for example in theirs if example.group not in held]
    moments = list(dict.fromkeys(example.id for example in pool))
    random.Random(0).shuffle(moments)
    field = list(read_examples([shared / "field/test.jsonl.xz"]))
    before = marks(base, field)
    table = [["Labelled moments", "Agreement before", "Gain (95% interval)", "Verdict", "Field test", "CPU seconds"]]
    for size in (100, 300, 1000, len(moments)):
        labelled = set(moments[:size])
        lines = [e if e.id in labelled else replace(e, output={}, origin=None) for e in pool]
        run = retraining(base, out / str(size), lines, [out / "holdout.jsonl"])
        model, seconds = finish(run)
        evaluation, kept = Evaluation.read(run.evaluate()), scoring.changes(before, marks(model, field))["mean"]
        assert evaluation.own and evaluation.verdict
        by = evaluation.own.changes["mean"]
        gain = f"{by.change:+.3f} ({by.low:+.3f} to {by.high:+.3f})"
        table.append([str(size), f"{by.before:.3f}", gain, evaluation.verdict.word, f"{kept.change:+.4f}", seconds])
    return table


def banking77(shared: Path, _: Path, out: Path) -> list[list[str]]:
    with (shared / "banking77/train.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    random.Random(0).shuffle(rows)
    by_label = [[row for row in rows if row[1] == label] for label in sorted({label for _, label in rows})]
    recipe, table = Recipe.read(Path("configs/banking77.yaml")), [["Examples a label", "Accuracy", "CPU seconds"]]
    for shots in (0, 1, 10, None):
        name = "all" if shots is None else str(shots)
        with (out / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *(row for found in by_label for row in found[:shots])])
        files = {"train": [out / f"{name}.csv"] * (shots != 0), "holdout": [shared / "banking77/test.csv"]}
        run = Run(recipe.with_overrides("dataset", **files), out / name)
        seconds = finish(run)[1]
        table.append([name, f"{Evaluation.read(run.evaluate()).mean:.1%}", seconds])
    return table


CHECKS: dict[str, Callable[[Path, Path, Path], list[list[str]]]] = {f.__name__: f for f in (policies, team, banking77)}


@click.command(help=__doc__)
@click.argument("check", type=click.Choice(list(CHECKS)))
@click.option("--base", type=Path, default=SHIPPED, help="For `team`, a model that has not seen `wide-train`.")
@click.option("--shared", type=Path, default="../shared", show_default=True)
@click.option("--out", type=Path, default="runs/retraining", show_default=True)
def main(check: str, base: Path, shared: Path, out: Path) -> None:
    (out / check).mkdir(parents=True, exist_ok=True)
    header, *rows = CHECKS[check](shared, base, out / check)
    print("", *(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), sep="\n")


if __name__ == "__main__":
    main()
