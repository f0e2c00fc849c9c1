"""The command that shows what a catalog costs, and what a request would keep of it."""

import json
from pathlib import Path
from typing import Any

import click

from victor_edge import EdgeModelProvider
from victor_edge.cli.decide import with_provider
from victor_edge.decisions.catalog import name_of
from victor_edge.files import InputError
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS
from victor_edge.runtime.tools import ToolFilter, count_tokens
from victor_edge.runtime.tools.catalog_files import read_catalog

_MOST_LISTED = 20


@click.command()
@click.argument("catalog", type=Path)
@click.argument("request", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print every tool, as JSON.")
@with_provider
def tools(edge: EdgeModelProvider, catalog: Path, request: str | None, as_json: bool) -> None:
    """Show the tokens that a CATALOG of tool schemas costs, and the tools that a quoted REQUEST would keep."""
    offered = read_catalog(catalog)
    report: dict[str, Any] = {"tokens": sum(map(count_tokens, offered)), "tools": _costs(offered)}
    if request is not None:
        chooser = ToolFilter(edge, timeout_ms=LONGEST_TIMEOUT_MS)
        sent = chooser.select(offered, request)
        if chooser.failure or not (result := chooser.result):
            raise InputError(chooser.failure)
        report |= {"sent_tokens": sum(map(count_tokens, sent)), "sent": _costs(sent), "best": result.output.tools}
        report |= {"confidence": result.confidence, "unsure": result.unsure}
    click.echo(json.dumps(report, indent=2) if as_json else "\n".join(_lines(report)))


def _costs(tools: list[Any]) -> dict[str, int]:
    return {name_of(tool) or str(tool["type"]): count_tokens(tool) for tool in tools}


def _lines(report: dict[str, Any]) -> list[str]:
    lines = [f"{len(report['tools']):,} tools: about {report['tokens']:,} tokens in every model call"]
    if "sent" not in report:
        return lines + _table(dict(sorted(report["tools"].items(), key=lambda cost: -cost[1])))
    lines.append(f"best first: {', '.join(map(_printable, report['best']))} ({report['confidence']:.0%} sure)")
    if report["sent"] == report["tools"]:
        return [*lines, "all are sent: " + ("the model is unsure" if report["unsure"] else "hiding would save nothing")]
    saved = 1 - report["sent_tokens"] / report["tokens"]
    return [*lines, f"sent: about {report['sent_tokens']:,} tokens, {saved:.0%} fewer", *_table(report["sent"])]


def _table(costs: dict[str, int]) -> list[str]:
    rows = [f"{tokens:>8,}  {_printable(name)}" for name, tokens in costs.items()]
    rest = len(rows) - _MOST_LISTED
    return rows[:_MOST_LISTED] + [f"and {rest:,} more; --json lists them all"] * (rest > 0)


def _printable(name: str) -> str:
    return name if name.isprintable() else ascii(name)
