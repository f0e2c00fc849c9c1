"""Times each stage of the pipeline on some moments, and on ten times as many.

    python eval/stages_speed.py [MOMENTS]

The moments are those of data/, each copy with a number of its own. To spare hours, the student has one layer and
sees a twentieth of an epoch, and the linear tier takes 15 steps.
"""

import resource
import sys
import time
from collections.abc import Iterator
from itertools import count, groupby, islice
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from victor_edge.files.examples import read_examples
from victor_edge.files.lines import write_objects
from victor_edge.stages.pipeline import Run
from victor_edge.stages.recipe import Recipe

ROOT = Path(__file__).parents[1]
STAGES = ["dataset", "shrink", "sft", "dpo", "linear", "quantize", "evaluate", "package"]


def numbered(line: dict[str, Any], copy: int) -> dict[str, Any]:
    field, value = next(iter(line["input"].items()))
    value = [{"tool": f"step{copy}"}, *value[-5:]] if field == "steps" else f"{copy} {value}"
    return line | {"input": line["input"] | {field: value}, "group": f"{line['group']} {copy}"}


def lines(folder: Path, moments: int) -> Iterator[dict[str, Any]]:
    originals = [[e.line() for e in alike] for _, alike in groupby(read_examples([folder]), lambda e: e.context)]
    Random(0).shuffle(originals)
    copies = ([numbered(line, copy) for line in moment] for copy in count() for moment in originals)
    return (line for moment in islice(copies, moments) for line in moment)


def seconds(moments: int) -> Iterator[float]:
    with TemporaryDirectory() as scratch:
        train, holdout = Path(scratch, "train.jsonl"), Path(scratch, "holdout.jsonl")
        write_objects(train, lines(ROOT / "data/train", moments))
        write_objects(holdout, lines(ROOT / "data/holdout", moments // 20))
        recipe = Recipe(
            dataset={"train": [train], "holdout": [holdout]},
            shrink={"base": "sentence-transformers/all-MiniLM-L6-v2", "layers": 1},
            sft={"epochs": 0.05},
            dpo={"searched_moments": moments // 100},
            linear={"iterations": 15},
        )
        run = Run(recipe, Path(scratch, "run"))
        for stage in STAGES:
            start = time.perf_counter()
            getattr(run, stage)()
            yield time.perf_counter() - start


def main(moments: int) -> None:
    list(seconds(moments // 10))  # So that no timed stage pays for an import.
    usual, larger = list(seconds(moments)), list(seconds(10 * moments))
    print(f"| Stage | {moments:,} moments | {10 * moments:,} moments | Growth |\n|---|--:|--:|--:|")
    for stage, before, after in zip(STAGES, usual, larger, strict=True):
        print(f"| `{stage}` | {before:.1f} s | {after:.0f} s | {after / before:.1f}x |")
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
