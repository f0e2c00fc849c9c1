"""The benchmark's results as JSON, a Markdown table and a plot."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from victor_edge.files.atomic import replacing, write_text

_RATIOS = [
    ("minilm", "mean_ms", "MiniLM, mean"),
    ("minilm", "median_ms", "MiniLM, median"),
    ("literal", "mean_ms", "literal, mean"),
]
_COLOURS = (
    "#0072b2",
    "#56b4e9",
    "#009e73",
    "#332288",
    "#88ccaa",
    "#999999",
    "#e69f00",
    "#d55e00",
    "#cc79a7",
    "#000000",
)


class Result(BaseModel):
    title: str
    accuracy: float | None
    """The mean over decisions. None for a model that was not tuned."""
    decisions: dict[str, float]
    timed: int
    mean_ms: float
    median_ms: float
    p95_ms: float
    size_mb: float | None
    started: str
    """Of the run that measured it."""


class Report(BaseModel):
    format_version: Literal[1] = 1
    inputs: str
    """A digest of the examples and the training files."""
    examples: int
    moments: int
    threads: int
    machine: str
    started: str
    results: dict[str, Result] = {}

    def comparable(self, other: "Report") -> bool:
        return (self.inputs, self.threads, self.machine) == (other.inputs, other.threads, other.machine)

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json(indent=2))

    def table(self) -> str:
        ratios = [ratio for ratio in _RATIOS if ratio[0] in self.results]
        header = ["System", "Accuracy", "Mean ms", "Median ms", "p95 ms", "MB", *(f"Speed vs {x}" for *_, x in ratios)]
        rows = [header, ["---", *["---:"] * (len(header) - 1)]]
        for result in self.results.values():
            figures = [_cell(result.accuracy, 3), *map(_figure, (result.mean_ms, result.median_ms, result.p95_ms))]
            times = [getattr(self.results[peer], kind) / getattr(result, kind) for peer, kind, _ in ratios]
            rows.append([self._title(result), *figures, _cell(result.size_mb, 1), *(f"{_figure(x)}x" for x in times)])
        method = f"{self.examples:,} examples scored; {self.moments:,} moments timed, one decision each; cache off"
        return "\n".join(
            [*(f"| {' | '.join(row)} |" for row in rows), "", f"{method}; threads: {self.threads}; {self.machine}.", ""]
        )

    def plot(self, path: Path) -> None:
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        figure = Figure(figsize=(9, 6), layout="constrained")
        axes = figure.add_subplot(
            xscale="log", xlabel="Milliseconds a decision: the mean, with a line from median to p95"
        )
        for result, colour in zip(self.results.values(), _COLOURS, strict=False):
            style = {"color": colour, "label": self._title(result).replace("`", "")}
            if result.accuracy is None:
                axes.axvline(result.mean_ms, linestyle="--", linewidth=1.2, **style)
            else:
                axes.plot([result.median_ms, result.p95_ms], [result.accuracy] * 2, color=colour, linewidth=1)
                axes.plot(result.mean_ms, result.accuracy, "o" if result.title.startswith("Our") else "s", **style)
        axes.set(ylabel="Accuracy, mean over decisions", title=f"Accuracy against latency ({self.examples:,} examples)")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.grid(color="#e5e5e5")
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
        with rc_context({"svg.fonttype": "none", "svg.hashsalt": "bench"}), replacing(path) as draft:
            figure.savefig(draft, format=path.suffix[1:], metadata={"Date": None})

    def _title(self, result: Result) -> str:
        notes = {
            "untuned": result.accuracy is None,
            f"{result.timed} moments": result.timed != self.moments,
            "earlier run": result.started != self.started,
        }
        note = ", ".join(note for note, holds in notes.items() if holds)
        return f"{result.title} ({note})" if note else result.title


def _cell(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"
