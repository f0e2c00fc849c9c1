"""An audit of many runs, and its figures."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.audit.errors import ErrorGroups, RecurringError
from victor_edge.audit.findings import AuditedRun, Finding, Kind, examine
from victor_edge.audit.judge import Judge
from victor_edge.decisions.catalog import read_tools
from victor_edge.files import InputError
from victor_edge.logs.reading import Skipped, read_logs
from victor_edge.logs.transcript import Transcript
from victor_edge.runtime.batches import map_in_parallel
from victor_edge.runtime.embedded.worker import parallel_passes
from victor_edge.runtime.tools import Saving
from victor_edge.runtime.tools.savings import saving

HEADINGS: dict[Kind, str] = {
    "loop": "Loops",
    "stop": "Stops before the work was done",
    "retry": "Retries of permanent errors",
}

SHOWN_RUNS = 30
_CLASSIFIED_ERRORS = 50
# Terminal escapes, control characters, and marks that would reverse the text around them.
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Figure(NamedTuple):
    section: str
    """Of the page."""
    name: str
    value: str
    note: str


@dataclass
class Report:
    runs: list[AuditedRun] = field(default_factory=list)
    used: Counter[str] = field(default_factory=Counter)
    offered: set[str] = field(default_factory=set)
    savings: list[Saving] = field(default_factory=list)
    errors: list[RecurringError] = field(default_factory=list)
    failed_calls: int = 0
    skipped: Skipped = field(default_factory=Skipped)

    @property
    def wasted(self) -> int:
        return sum(run.wasted for run in self.runs)

    @property
    def input_tokens(self) -> int:
        return sum(run.input_tokens for run in self.runs)

    @property
    def output_tokens(self) -> int:
        return sum(run.output_tokens for run in self.runs)

    @property
    def unused(self) -> list[str]:
        return sorted(self.offered - self.used.keys())

    def findings(self, kind: Kind) -> list[tuple[int, Finding]]:
        """Each with the number of its run, the most wasteful first."""
        found = [(n, finding) for n, run in enumerate(self.runs, 1) for finding in run.findings if finding.kind == kind]
        return sorted(found, key=lambda pair: (-len(pair[1].wasted), -(pair[1].confidence or 1)))

    def headline(self) -> str:
        calls, wasted = self.used.total(), self.wasted
        share = f" ({wasted / calls:.1%})" if calls else ""
        return f"{counted(len(self.runs), 'run')}, {counted(calls, 'tool call')}, {wasted:,} wasted{share}"

    def figures(self) -> list[Figure]:
        figures = []
        twice = sum(len(finding.wasted) for run in self.runs for finding in run.findings) - self.wasted
        for kind, heading in HEADINGS.items():
            found = [finding for _, finding in self.findings(kind)]
            wasted = counted(sum(len(finding.wasted) for finding in found), "call") + " wasted"
            if kind == "retry" and twice:
                wasted += f", {twice:,} of them in loops"
            proven = f"{sum(finding.confidence is None for finding in found):,} in the user's own words"
            figures.append(Figure(kind, heading, f"{len(found):,}", proven if kind == "stop" else wasted))
        recurring = f"with {counted(len(self.errors), 'error')} that came more than once"
        figures.append(Figure("errors", "Failed calls", f"{self.failed_calls:,}", recurring))
        if self.offered:
            figures.append(
                Figure("tools", "Tools never used", f"{len(self.unused):,}", f"of {len(self.offered):,} offered")
            )
        if self.input_tokens:
            logged = counted(sum(bool(run.input_tokens) for run in self.runs), "run")
            note = f"and {abridged(self.output_tokens)} output, logged in {logged}"
            figures.append(Figure("runs", "Input tokens", abridged(self.input_tokens), note))
        return figures

    def next_steps(self) -> list[str]:
        """What the findings suggest, if anything."""
        steps = []
        if self.errors:
            worst = self.errors[0]
            how_often = f"{counted(worst.count, 'time')} in {counted(len(worst.runs), 'run')}"
            steps.append(f"The commonest error, from {worst.tool}, came {how_often}. {worst.remedy}".strip())
        actions = Counter(advice.action for run in self.runs for found in run.findings for _, advice in found.guard)
        if actions:
            done = f"{counted(actions['warn'], 'warning')}, {counted(actions['nudge'], 'nudge')}"
            stops = counted(actions["stop"], "stop")
            steps.append(f"The guard would have given {done} and {stops}. If you agree with them, turn it on.")
        if self.unused:
            names = ", ".join(self.unused[:3]) + (f" and {len(self.unused) - 3:,} more" if self.unused[3:] else "")
            steps.append(f"No run used {names}. Remove or defer what is not needed; say when to use the rest.")
        return steps

    def saving_figures(self) -> list[Figure]:
        if not self.savings:
            return []
        whole = sum(not run.missed for run in self.savings) / len(self.savings)
        saved: dict[str, list[tuple[float, float]]] = {
            "Tool schema tokens": [(run.schema_before, run.schema_after) for run in self.savings],
            "Input tokens": [(run.input_before, run.input_after) for run in self.savings],
            "Cost with prompt caching": [(run.cached_before, run.cached_after) for run in self.savings],
        }
        figures = [
            Figure("saving", name, f"{_median_change(pairs):+.0%}", "median run") for name, pairs in saved.items()
        ]
        strangers = sum(count for name, count in self.used.items() if name not in self.offered)
        note = f"{counted(strangers, 'call')} named no tool of the catalog" if strangers else "without asking for more"
        return [*figures, Figure("saving", "Runs with every tool they used", f"{whole:.0%}", note)]


def audit(
    paths: Sequence[Path],
    settings: EdgeSettings | None = None,
    catalog: list[Any] | None = None,
    redact: bool = True,
    since: datetime | None = None,
) -> Report:
    report = Report(offered={tool.name for tool in read_tools(catalog or ())})
    errors = ErrorGroups()
    logs = read_logs(paths, report.skipped, redact=redact, progress=True)
    transcripts = (found for found in logs if isinstance(found, Transcript) and _is_wanted(found, since))
    settings = settings or EdgeSettings()
    # A replay is no live decision: it stays out of the decision log, and may take its time.
    with EdgeModelProvider(settings.model_copy(update={"log": None, "timeout_ms": settings.patient_ms})) as edge:
        judge = Judge(edge)

        def examined(numbered: tuple[int, Transcript]) -> tuple[Transcript, AuditedRun]:
            number, transcript = numbered
            return transcript, examine(transcript, judge, with_stages=number < SHOWN_RUNS)

        for found, run in map_in_parallel(examined, enumerate(transcripts), parallel_passes()):
            report.runs.append(run)
            report.used.update(tool for turn in found.turns for tool in turn.tools)
            errors.add(found, len(report.runs))
            if catalog:
                report.savings.append(saving(found, catalog, edge))
            else:
                report.offered.update(tool.name for tool in found.offered)
        report.errors, report.failed_calls = errors.recurring(), errors.failed_calls
        for error in report.errors[:_CLASSIFIED_ERRORS]:
            error.error_type, _ = judge.error_type(error.example)
    if not report.runs:
        when = f" since {since:%Y-%m-%d %H:%M}" if since else ""
        raise InputError("\n".join([f"found no conversation in the logs{when}", *report.skipped.lines()]))
    return report


def _is_wanted(transcript: Transcript, since: datetime | None) -> bool:
    """A run without a date goes by the last change of its file."""
    if not any(turn.steps for turn in transcript.turns):
        return False
    if since and transcript.started:
        return transcript.started.timestamp() >= since.timestamp()
    if since and transcript.file and transcript.file.exists():
        return transcript.file.stat().st_mtime >= since.timestamp()
    return True


def _median_change(pairs: list[tuple[float, float]]) -> float:
    return median(after / before - 1 if before else 0 for before, after in pairs)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", text)


def abridged(count: int) -> str:
    for unit, size in {"B": 10**9, "M": 10**6, "k": 10**3}.items():
        if count >= size:
            return f"{count / size:.1f}{unit}"
    return str(count)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
