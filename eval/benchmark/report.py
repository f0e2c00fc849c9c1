"""The results as Markdown, and as a plot of accuracy against latency."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmark.workload import Block, Line


def write(blocks: list[Block], folder: Path) -> None:
    (folder / "benchmarks.md").write_text(markdown(blocks), encoding="utf-8")
    tables = [block for block in blocks if isinstance(block, list) and "System" in block[0]]
    if len(tables) == 2:
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": "bench"}):
            _plot(*tables).savefig(folder / "benchmarks.svg", metadata={"Date": None})


def markdown(blocks: list[Block]) -> str:
    return "\n".join(f"{block}\n" if isinstance(block, str) else _table(block) for block in blocks)


def _table(rows: list[Line]) -> str:
    lines = [list(rows[0]), ["---"] + ["--:"] * (len(rows[0]) - 1), *(row.values() for row in rows)]
    return "".join(f"| {' | '.join(map(_cell, line))} |\n" for line in lines)


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value >= 99.5 else f"{value:.3g}"


def _plot(accuracy: list[Line], speed: list[Line]) -> Figure:
    test_set = list(accuracy[0])[1]
    scores = {row["System"]: row[test_set] for row in accuracy}
    figure = Figure(figsize=(9, 6), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Mean ms a decision", ylabel=f"{test_set} accuracy, 95% interval")
    for number, row in enumerate(speed):
        style = {"color": f"C{number}", "label": row["System"].replace("`", "")}
        if row["System"] in scores:
            mean, low, high = map(float, re.findall(r"[\d.]+", scores[row["System"]]))
            axes.errorbar(row["Mean ms"], mean, [[mean - low], [high - mean]], marker="o", **style)
        else:
            axes.axvline(row["Mean ms"], linestyle="--", **style)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(color="#e5e5e5")
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9, title="Dashed: timed, but not scored")
    return figure
