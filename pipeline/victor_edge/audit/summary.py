"""An audit for the terminal, and as JSON."""

from typing import Any

from victor_edge.audit.findings import AuditedRun, Finding
from victor_edge.audit.report import Figure, Report, printable

_FIRST_ERRORS = 5
_WIDTH = 110


def as_text(report: Report) -> str:
    lines = [report.headline(), "", *map(_row, report.figures())]
    if report.savings:
        lines += ["", "With the tool filter:", *map(_row, report.saving_figures())]
    if report.errors:
        lines += ["", "The commonest errors:"]
        lines += [f"{error.count:>7,}  {error.tool}: {error.line}"[:_WIDTH] for error in report.errors[:_FIRST_ERRORS]]
    if steps := report.next_steps():
        lines += ["", "What to do next:", *(f"- {step}" for step in steps)]
    return printable("\n".join(lines))


def as_json(report: Report) -> dict[str, Any]:
    errors = [
        {
            "tool": error.tool,
            "error": error.line,
            "count": error.count,
            "runs": list(error.runs),
            "error_type": error.error_type,
        }
        for error in report.errors
    ]
    return {
        "calls": report.used.total(),
        "wasted_calls": report.wasted,
        "failed_calls": report.failed_calls,
        **_tokens(report),
        "next_steps": report.next_steps(),
        "errors": errors,
        "tools": {"used": dict(report.used.most_common()), "unused": report.unused},
        "savings": [saving._asdict() for saving in report.savings],
        "runs": [_run(number, run) for number, run in enumerate(report.runs, 1)],
        "skipped": report.skipped.lines(),
    }


def _row(figure: Figure) -> str:
    return f"{figure.name:<32}{figure.value:>7}  {figure.note}"


def _tokens(counted: Report | AuditedRun) -> dict[str, int | None]:
    return {"input_tokens": counted.input_tokens or None, "output_tokens": counted.output_tokens or None}


def _run(number: int, run: AuditedRun) -> dict[str, Any]:
    return {
        "run": number,
        "file": run.file,
        "id": run.id,
        "date": run.started and run.started.isoformat(),
        "agent": run.agent,
        "request": run.title,
        "calls": run.calls,
        "wasted_calls": run.wasted,
        **_tokens(run),
        "findings": [_finding(finding) for finding in run.findings],
    }


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "kind": finding.kind,
        "title": finding.title,
        "confidence": finding.confidence,
        "steps": sorted(finding.flagged),
        "guard": [{"step": step, "action": advice.action, "reason": advice.reason} for step, advice in finding.guard],
    }
