"""Measures accuracy and speed through the interfaces that users call, with the cache off. Needs the `bench` extra.

Results are kept by model, so parts can be run apart: `accuracy`, `prompts` and `budgets` at any time, and `timed`,
which stands for all others, on an idle machine. benchmarks.md and benchmarks.svg show all that has been run.
"""

import json
import os
from pathlib import Path
from typing import Any

import click
from benchmark import accuracy, commands, report, speed
from benchmark.workload import ROOT, Workload

from victor_edge.files.checksums import sha256
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.runtime.embedded.worker import usable_cores

NEED_FIELD_DATA = {"prompts": accuracy.prompts, "budgets": accuracy.budgets}
TIMED = {
    "speed": speed.systems,
    "interfaces": commands.interfaces,
    "decide": commands.decide,
    "startup": commands.startup,
    "busy": speed.busy_machine,
    "tools": speed.tool_selection,
    "extremes": speed.extremes,
    "logs": commands.logs,
}
PARTS = {"accuracy": accuracy.accuracy} | NEED_FIELD_DATA | TIMED
EXISTING = click.Path(exists=True, path_type=Path)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, "timed"]))
@click.option("--model", type=EXISTING, default=SHIPPED)
@click.option("--shared", type=Path, default=ROOT.parent / "shared", help="The field data. Without it, data/ is used.")
@click.option("--earlier", type=EXISTING, help="A checkout of another version, whose `decide` is timed too.")
@click.option("--sample", type=click.IntRange(1), help="Use only this many moments of each data set.")
@click.option("--threads", type=click.IntRange(1, 64), default=2, help="For every system.")
@click.option("--out", type=Path, default=ROOT / "runs/bench", help="For the results and the fitted peers.")
def bench(parts: tuple[str, ...], **options: Any) -> None:
    work = Workload(**options)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Commands start as if installed, with their bytecode.
    work.out.mkdir(parents=True, exist_ok=True)
    saved = work.out / f"results-{sha256(work.model)[:12]}.json"
    results = json.loads(saved.read_bytes()) if saved.exists() else {}
    machine = f"Data: {', '.join(work.test_sets)}. Threads: {work.threads}. Cores: {usable_cores()}."
    for name in [part for part in PARTS if not parts or part in parts or (part in TIMED and "timed" in parts)]:
        if work.shared.exists() or name not in NEED_FIELD_DATA:
            results[name] = [f"## {name.capitalize()}", *PARTS[name](work), machine]
            print(report.markdown(results[name]), flush=True)
            saved.write_text(json.dumps(results), encoding="utf-8")
    report.write([block for name in PARTS for block in results.get(name, [])], work.out)


if __name__ == "__main__":
    bench()
