"""An audit as one HTML page, with no script and nothing to fetch."""

import json
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from itertools import groupby
from pathlib import Path

from victor_edge.audit.findings import AuditedRun, Finding, Kind
from victor_edge.audit.markup import Content, Html, tag
from victor_edge.audit.report import HEADINGS, Figure, Report, counted
from victor_edge.decisions.history import Step
from victor_edge.decisions.text import ends
from victor_edge.files.atomic import replacing

_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)
_LEADS: dict[Kind, str] = {
    "loop": "The agent went round without progress. The calls from the first alarm to the last count as wasted.",
    "stop": "The agent ended its turn with work of its own left to do, or the user answered that it was not done.",
    "retry": "The very same call was made again after an error that only a change can mend.",
}
_STAGES = ("planning", "reading", "analysis", "execution", "verification", "reply")
_FIRST_FINDINGS, _FIRST_RUNS, _FIRST_TOOLS = 8, 30, 10
_STEPS_AT_EACH_END = 12


def write_page(path: Path, report: Report) -> None:
    """Only its owner may read the page, as with the transcripts that it quotes."""
    with replacing(path, private=True) as draft:
        draft.write_text(page(report), encoding="utf-8", errors="replace")


def page(report: Report) -> str:
    style = tag("style", Html(files(__package__).joinpath("page.css").read_text("utf-8")))
    body = [
        tag("header", tag("p.brand", "victor-edge audit"), tag("h1", report.headline())),
        tag("nav.figures", map(_figure, report.figures(), [*HEADINGS, "tools"])),
        [_findings(report, kind) for kind in HEADINGS],
        _tools(report),
        _savings(report),
        _timelines(report),
        tag("footer", (tag("p", line) for line in report.skipped.lines())),
    ]
    head = tag("head", _HEAD, tag("title", "Agent audit"), style)
    return f"<!doctype html>{tag('html', head, tag('body', tag('main', body)), lang='en')}\n"


def _section(id: str, heading: str, lead: str, *content: Content) -> Html:
    return tag("section", tag("h2", heading), tag("p.lead", lead), content, id=id)


def _figure(figure: Figure, section: str) -> Html:
    parts = tag("b", figure.value), tag("span", figure.name), tag("small", figure.note)
    return tag(f"a.{section}", parts, href=f"#{section}")


def _first(items: list[Html], shown: int) -> Html:
    more = tag("details.more", tag("summary", f"Show {len(items) - shown:,} more"), items[shown:])
    return tag("div.card", items[:shown] or tag("p.empty", "None found."), more if items[shown:] else None)


def _findings(report: Report, kind: Kind) -> Html:
    found = [_finding(finding, run) for run, finding in report.findings(kind)]
    return _section(kind, HEADINGS[kind], _LEADS[kind], _first(found, _FIRST_FINDINGS))


def _anchor(finding: Finding, run: int) -> str:
    return f"{finding.kind}-{run}-{min(finding.flagged)}"


def _finding(finding: Finding, run: int) -> Html:
    facts = [
        counted(len(finding.wasted), "call") + " wasted" if finding.wasted else "",
        f"{finding.confidence:.0%} sure" if finding.confidence else "",
    ]
    flagged = finding.steps[min(finding.flagged)]
    gist = finding.next_message if finding.confidence is None else flagged.argument_text() or flagged.text or ""
    summary = tag(
        "summary",
        tag("strong", finding.title),
        tag("span.gist", gist[:200]),
        tag("small", " · ".join(filter(None, facts))),
    )
    steps = [_step(number, step, number in finding.flagged) for number, step in finding.steps.items()]
    if (left_out := len(steps) - 2 * _STEPS_AT_EACH_END) > 1:
        steps[_STEPS_AT_EACH_END:-_STEPS_AT_EACH_END] = [tag("p.empty", f"… {left_out:,} more steps …")]
    link = tag("a", f"Run {run}", href=f"#run-{run}")
    story = [_message(finding.request), steps, _message(finding.next_message), tag("p.empty", link)]
    return tag(f"details.finding.{finding.kind}", summary, tag("div.story", story, id=_anchor(finding, run)))


def _message(text: str) -> Content:
    return tag("div.step.user", tag("small", "user"), tag("p", ends(text, 400, 200))) if text else None


def _step(number: int, step: Step, flagged: bool) -> Html:
    arguments = step.arguments if isinstance(step.arguments, dict) else {"": step.arguments or ""}
    shown = [
        f"{key}: " * bool(key) + (value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for key, value in arguments.items()
    ]
    parts = [
        tag("p", step.text) if step.text else None,
        tag("pre.call", tag("b", step.tool), " ", "\n".join(shown)) if step.tool else None,
        tag("pre.error" if step.is_error else "pre.result", step.result) if step.result else None,
    ]
    return tag("div.step.flagged" if flagged else "div.step", tag("small", str(number)), tag("div", parts))


def _tools(report: Report) -> Html:
    lead = "Each tool's schema is paid for in every model call, used or not."
    if not report.offered:
        lead += " These logs do not say which tools were offered: name them with --catalog to see the unused ones."
    most = max(report.used.values(), default=1)
    rows = [
        tag("div.usage", tag("code", name), tag("div", tag("i", style=f"width:{n / most:.1%}")), tag("small", f"{n:,}"))
        for name, n in report.used.most_common()
    ]
    never = tag("p.chips", tag("strong", "Never used"), (tag("code", name) for name in report.unused))
    return _section("tools", "Tools", lead, never if report.unused else None, _first(rows, _FIRST_TOOLS))


def _savings(report: Report) -> Content:
    lead = "Each run replayed with the tools that its first request needs, and a way to ask for the rest. Estimates."
    figures = [_figure(figure, "saving") for figure in report.saving_figures()]
    return _section("saving", "With the tool filter", lead, tag("div.figures", figures)) if figures else None


def _timelines(report: Report) -> Html:
    totals = Counter(stage for run in report.runs for turn in run.stages for stage in turn)
    keys = [tag("span", tag(f"i.{stage}"), f"{stage} {totals[stage] / totals.total():.0%}") for stage in _STAGES]
    numbered = sorted(enumerate(report.runs, 1), key=lambda pair: (-pair[1].wasted, -len(pair[1].findings)))
    lead = "The stage of every step, the most wasteful run first. A mark under a bar leads to its finding."
    rows = [_timeline(run, number) for number, run in numbered]
    return _section("runs", "Runs", lead, tag("p.legend", keys), _first(rows, _FIRST_RUNS))


def _timeline(run: AuditedRun, number: int) -> Html:
    steps = sum(map(len, run.stages))
    marks = [
        tag(
            f"a.{finding.kind}",
            href=f"#{_anchor(finding, number)}",
            title=finding.title,
            style=f"left:{(min(finding.flagged) - 1) / steps:.2%};"
            f"width:{(max(finding.flagged) - min(finding.flagged) + 1) / steps:.2%}",
        )
        for finding in run.findings
    ]
    facts = f"{run.agent} · {counted(run.calls, 'call')}" + f" · {run.wasted:,} wasted" * bool(run.wasted)
    caption = tag("strong", f"Run {number}", title=run.name), tag("span.gist", run.title[:200]), tag("small", facts)
    parts = tag("div.caption", caption), tag("div.bar", _stretches(run)), tag("div.marks", marks)
    return tag("div.run", parts, id=f"run-{number}")


def _stretches(run: AuditedRun) -> Iterator[Html]:
    first = 1
    for stage, alike in (stretch for turn in run.stages for stretch in groupby(turn)):
        length = len(list(alike))
        yield tag(f"i.{stage}", style=f"flex:{length}", title=f"{stage}, from step {first}")
        first += length
