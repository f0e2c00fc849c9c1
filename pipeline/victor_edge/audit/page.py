"""An audit as one HTML page, with no script and nothing to fetch."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from victor_edge.audit.findings import AuditedRun
from victor_edge.audit.report import HEADINGS, SHOWN_RUNS, Report, abridged, counted, printable
from victor_edge.decisions.history import Step
from victor_edge.decisions.text import ends
from victor_edge.files.outputs import marked, writing

PAGE = marked("an audit's page", b"<title>Agent audit</title>")


def write_page(path: Path, report: Report) -> None:
    """Only its owner may read the page, as with the transcripts that it quotes."""
    with writing(path, PAGE, private=True) as file:
        file.write(page(report).encode(errors="replace"))


def page(report: Report) -> str:
    templates = Environment(
        loader=PackageLoader("victor_edge.audit"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"counted": counted, "ends": ends, "arguments": _arguments, "stretches": _stretches}
    templates.filters |= {"number": "{:,}".format, "percent": "{:.0%}".format, "css_percent": "{:.2%}".format}
    templates.filters["abridged"] = abridged
    stages = Counter(stage for run in report.runs for turn in run.stages for stage in turn)
    worst_first = sorted(enumerate(report.runs, 1), key=lambda pair: (-pair[1].wasted, -len(pair[1].findings)))
    values = {"report": report, "headings": HEADINGS, "stages": stages, "runs": worst_first, "shown_runs": SHOWN_RUNS}
    html = templates.get_template("page.html").render(values)
    return printable(html)


def _arguments(step: Step) -> str:
    """One argument a line."""
    if not isinstance(step.arguments, dict):
        return _as_text(step.arguments or "")
    return "\n".join(f"{key}: {_as_text(value)}" for key, value in step.arguments.items())


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _stretches(run: AuditedRun) -> Iterator[tuple[str, int, int]]:
    """The stage, first step and length of each stretch of steps in one stage."""
    first = 1
    for turn in run.stages:
        for stage, steps in groupby(turn):
            length = len(list(steps))
            yield stage, first, length
            first += length
