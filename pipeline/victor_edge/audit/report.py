"""An audit of many runs, and its figures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.audit.findings import AuditedRun, Finding, Kind, examine
from victor_edge.audit.judge import Judge
from victor_edge.decisions.catalog import name_of
from victor_edge.files import InputError
from victor_edge.logs.reading import Skipped, read_logs
from victor_edge.logs.transcript import Transcript
from victor_edge.runtime.tools import Saving
from victor_edge.runtime.tools.savings import saving

HEADINGS: dict[Kind, str] = {
    "loop": "Loops",
    "stop": "Stops before the work was done",
    "retry": "Retries of permanent errors",
}


class Figure(NamedTuple):
    name: str
    value: str
    note: str


@dataclass
class Report:
    runs: list[AuditedRun] = field(default_factory=list)
    used: Counter[str] = field(default_factory=Counter)
    offered: set[str] = field(default_factory=set)
    savings: list[Saving] = field(default_factory=list)
    skipped: Skipped = field(default_factory=Skipped)

    @property
    def unused(self) -> list[str]:
        return sorted(self.offered - self.used.keys())

    def findings(self, kind: Kind) -> list[tuple[int, Finding]]:
        """Each with the number of its run, the most wasteful first."""
        found = [(n, finding) for n, run in enumerate(self.runs, 1) for finding in run.findings if finding.kind == kind]
        return sorted(found, key=lambda pair: (-len(pair[1].wasted), -(pair[1].confidence or 1)))

    def headline(self) -> str:
        calls, wasted = self.used.total(), sum(run.wasted for run in self.runs)
        share = f" ({wasted / calls:.1%})" if calls else ""
        return f"{counted(len(self.runs), 'run')}, {counted(calls, 'tool call')}, {wasted:,} wasted{share}"

    def figures(self) -> list[Figure]:
        figures = []
        for kind, heading in HEADINGS.items():
            found = [finding for _, finding in self.findings(kind)]
            wasted = counted(sum(len(finding.wasted) for finding in found), "call") + " wasted"
            proven = f"{sum(finding.confidence is None for finding in found):,} in the user's own words"
            figures.append(Figure(heading, f"{len(found):,}", proven if kind == "stop" else wasted))
        unused = (f"{len(self.unused):,}", f"of {len(self.offered):,} offered")
        return [*figures, Figure("Tools never used", *unused if self.offered else ("?", "name them with --catalog"))]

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
            Figure(name, f"{median(after / before - 1 if before else 0 for before, after in pairs):+.0%}", "median run")
            for name, pairs in saved.items()
        ]
        strangers = sum(count for name, count in self.used.items() if name not in self.offered)
        note = f"{counted(strangers, 'call')} named no tool of the catalog" if strangers else "without asking for more"
        return [*figures, Figure("Runs with every tool they used", f"{whole:.0%}", note)]


def audit(
    paths: Sequence[Path], settings: EdgeSettings | None = None, catalog: list[Any] | None = None, redact: bool = True
) -> Report:
    report = Report(offered={name for tool in catalog or () if (name := name_of(tool))})
    settings = settings or EdgeSettings()
    # A replay is no live decision: it stays out of the decision log, and may take its time.
    with EdgeModelProvider(settings.model_copy(update={"log": None, "timeout_ms": settings.patient_ms})) as edge:
        judge = Judge(edge)
        for found in read_logs(paths, report.skipped, redact=redact):
            if isinstance(found, Transcript) and any(turn.steps for turn in found.turns):
                report.runs.append(examine(found, judge))
                report.used.update(tool for turn in found.turns for tool in turn.tools)
                if catalog:
                    report.savings.append(saving(found, catalog, edge))
                else:
                    report.offered.update(tool.name for tool in found.offered)
    if not report.runs:
        raise InputError("\n".join(["found no conversation in the logs", *report.skipped.lines()]))
    return report


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
