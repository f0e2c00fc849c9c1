"""What rationales, DPO, QAT, Q4_0 and soft labels each add to a recipe, or cost it, on EXAMPLES.

Each variant is trained in a copy of the recipe's own run, so that it repeats only the stages that differ.
"""

import shutil
from pathlib import Path

import click

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.files.examples import read_examples
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS, Effort
from victor_edge.stages import scoring
from victor_edge.stages.evaluate import answer_all
from victor_edge.stages.pipeline import Run
from victor_edge.stages.recipe import Recipe


def marks(model: Path, examples: Path, effort: Effort) -> list[scoring.Mark]:
    with EdgeModelProvider(EdgeSettings(model=str(model), effort=effort, timeout_ms=LONGEST_TIMEOUT_MS)) as edge:
        return answer_all(edge, list(read_examples([examples])))[0]


@click.command(help=__doc__)
@click.argument("examples", type=Path)
@click.option("--config", type=Path, default="configs/quick.yaml", show_default=True)
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Overrides the recipe.")
@click.option("--soft-labels", type=Path, help="What `distill` wrote with a local teacher.")
@click.option("--out", type=Path, default="runs/ablations", show_default=True)
def main(examples: Path, config: Path, assignments: tuple[str, ...], soft_labels: Path | None, out: Path) -> None:
    recipe = Recipe.read(config, assignments)
    variants = {
        "The recipe": recipe,
        "Without DPO": recipe.with_overrides("dpo", epochs=0, searched_moments=0),
        "Without QAT": recipe.with_overrides("sft", quantized_share=0),
        "F16 in place of Q4_0": recipe.with_overrides("quantize", type="F16"),
        "Without rationales": recipe.with_overrides("sft", rationale_weight=0),
    }
    if soft_labels:
        variants["With soft labels"] = recipe.with_overrides("dataset", train=[*recipe.dataset.train, soft_labels])
    table = ["| Variant | Mean | Change (95% interval) | Network alone | Change | MB |", "|---|--:|--:|--:|--:|--:|"]
    first: dict[str, list[scoring.Mark]] = {}
    for number, (name, variant) in enumerate(variants.items()):
        if number and not (out / str(number)).exists():
            shutil.copytree(out / "0", out / str(number))
        model, cells = Run(variant, out / str(number)).quantize() / SHIPPED.name, [name]
        for effort in ("accurate", "network"):
            found = marks(model, examples, effort)
            by = scoring.changes(first.setdefault(effort, found), found)["mean"]
            change = f"{by.change:+.3f} ({by.low:+.3f} to {by.high:+.3f})" if number else ""
            cells += [f"{scoring.mean_score(found):.3f}", change]
        table.append(f"| {' | '.join(cells)} | {model.stat().st_size / 1e6:.0f} |")
    print("", *table, sep="\n")


if __name__ == "__main__":
    main()
