"""An audit as one HTML page, with no script and nothing to fetch."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from victor_edge.audit.findings import AuditedRun
from victor_edge.audit.report import HEADINGS, Report, counted
from victor_edge.decisions.history import Step
from victor_edge.decisions.text import ends
from victor_edge.files.atomic import replacing

# Terminal escapes, control characters, and marks that would reverse the text around them.
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def write_page(path: Path, report: Report) -> None:
    """Only its owner may read the page, as with the transcripts that it quotes."""
    with replacing(path, private=True) as draft:
        draft.write_text(page(report), encoding="utf-8", errors="replace")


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
    stages = Counter(stage for run in report.runs for turn in run.stages for stage in turn)
    worst_first = sorted(enumerate(report.runs, 1), key=lambda pair: (-pair[1].wasted, -len(pair[1].findings)))
    html = templates.get_template("page.html").render(report=report, headings=HEADINGS, stages=stages, runs=worst_first)
    return _UNPRINTABLE.sub("", html)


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
