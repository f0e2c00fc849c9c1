"""Successes kept against calls saved, as an SVG that needs no plotting library."""

import math
from collections.abc import Iterator, Mapping
from html import escape
from itertools import cycle
from pathlib import Path

from victor_edge.budget.replay import Score
from victor_edge.files import InputError
from victor_edge.files.outputs import check_output, marked, writing

_TITLE = "Successes kept against calls saved"
_PLOT = marked("a plot of ours", _TITLE.encode())
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_LEFT, _TOP, _WIDTH, _HEIGHT = 70, 40, 480, 320


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() != ".svg":
        raise InputError(f"{path}: the plot is an SVG, so its name must end in .svg")
    check_output(path, _PLOT)


def write_plot(path: Path, curves: Mapping[str, Mapping[float, Score]], keep: float) -> None:
    with writing(path, _PLOT) as file:
        file.write(plot(curves, keep).encode())


def plot(curves: Mapping[str, Mapping[float, Score]], keep: float) -> str:
    """`curves` holds each agent's score for each share promised. The points for `keep` are drawn large."""
    scores = [score for curve in curves.values() for score in curve.values()]
    most_saved = max(1, math.ceil(max(score.calls_saved for score in scores) * 10)) / 10
    least_kept = min(9, math.floor(min(keep, *(score.successes_kept for score in scores)) * 10)) / 10

    def x(saved: float) -> float:
        return round(_LEFT + _WIDTH * saved / most_saved, 1)

    def y(kept: float) -> float:
        return round(_TOP + _HEIGHT * (1 - kept) / (1 - least_kept), 1)

    parts = [_text(_LEFT, 22, f"{_TITLE} (large dots: {keep * 100:g}% promised)", "start")]
    for saved in _ticks(0, most_saved):
        parts += [_line(x(saved), _TOP, x(saved), y(least_kept)), _text(x(saved), y(least_kept) + 18, f"{saved:.0%}")]
    for kept in _ticks(least_kept, 1):
        parts += [_line(_LEFT, y(kept), x(most_saved), y(kept)), _text(_LEFT - 8, y(kept) + 4, f"{kept:.0%}", "end")]
    parts += [
        _line(_LEFT, y(keep), x(most_saved), y(keep), 'stroke="#555" stroke-dasharray="5 4"'),
        _text(_LEFT + _WIDTH / 2, _TOP + _HEIGHT + 42, "Calls saved"),
        f'<g transform="rotate(-90)">{_text(-_TOP - _HEIGHT / 2, 20, "Successes kept")}</g>',
    ]
    for row, ((agent, curve), colour) in enumerate(zip(curves.items(), cycle(_COLOURS))):
        points = {share: (x(score.calls_saved), y(score.successes_kept)) for share, score in sorted(curve.items())}
        path = " ".join(f"{across},{down}" for across, down in points.values())
        parts += [
            f'<g fill="{colour}"><polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>',
            *(f'<circle cx="{a}" cy="{d}" r="{6 if share == keep else 2.5}"/>' for share, (a, d) in points.items()),
            _text(_LEFT + _WIDTH + 20, _TOP + 10 + 20 * row, agent[:24] or "all runs", "start") + "</g>",
        ]
    height = max(_TOP + _HEIGHT + 56, _TOP + 20 * len(curves))
    frame = f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 {height}" font-family="sans-serif" font-size="13"'
    return "\n".join([f"<svg {frame}>", '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])


def _ticks(low: float, high: float) -> Iterator[float]:
    return (step / 20 for step in range(round(low * 20), round(high * 20) + 1, 1 if high - low < 0.55 else 2))


def _line(x1: float, y1: float, x2: float, y2: float, style: str = 'stroke="#ddd"') -> str:
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}" {style}/>'


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    printable = "".join(filter(str.isprintable, text))
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(printable)}</text>'
