"""Measures tool selection on the data in ../shared: python eval/tools.py --help"""

import asyncio
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any, cast

import click
from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools import Tool as McpTool
from langchain.agents.middleware import BM25ToolRetriever
from langchain_core.tools import StructuredTool
from pydantic_ai import ToolDefinition
from pydantic_ai.toolsets._tool_search import keywords_search

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.decisions.catalog import Tool, name_of, read_tools
from victor_edge.decisions.result import DecisionResult
from victor_edge.files.lines import read_objects
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS
from victor_edge.runtime.tools import Saving, ToolFilter, count_tokens, run_saving
from victor_edge.runtime.tools.catalog_files import LabelledCatalog, read_catalog, read_labelled
from victor_edge.runtime.tools.retriever import SHIPPED_RETRIEVER, read_learned
from victor_edge.stages.retriever import RetrieverRecipe
from victor_edge.training.retriever.export import write_retriever

ROOT = Path(__file__).parents[1]
BENCHMARKS = ("toole-single", "toole-multi", "bfcl-live")
SERVERS = ("github-mcp", "copilot-chat")
FOUND = 5
"""What LangChain's and FastMCP's searches return by default."""

Run = list[dict[str, Any]]
Search = Callable[[str], Sequence[str]]

CATALOGS = {
    "coding": "victor/tools.json",
    "tau-airline": "tools/tau-airline.catalog.json",
    "tau-retail": "tools/tau-retail.catalog.json",
}
VICTOR_STOCK = ["edit", "read", "write", "shell", "code", "git", "web"]
VICTOR_SYSTEM_TOKENS = 1340


@click.group()
@click.option("--shared", type=Path, default=ROOT.parent / "shared")
@click.pass_context
def main(context: click.Context, shared: Path) -> None:
    context.obj = shared


def open_edge(**settings: Any) -> EdgeModelProvider:
    return EdgeModelProvider(EdgeSettings(timeout_ms=LONGEST_TIMEOUT_MS, cache_ttl=0, **settings))


def answered(result: DecisionResult | None) -> DecisionResult:
    if not result or result.source != "model":
        sys.exit(f"the retriever did not answer: {result and result.error}")
    return result


def table_row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def benchmark(shared: Path, name: str) -> LabelledCatalog:
    return read_labelled(shared / f"tools/{name}.catalog.json", shared / f"tools/{name}.jsonl")


def report_selections(sets: dict[str, LabelledCatalog]) -> None:
    """The shares of requests with every needed tool in the first six, and in the whole selection."""
    edge = open_edge()
    table_row("Set", "Tools", "Requests", "In six", "Selected", "Held", "Confidence", "Sure", "Held when sure")
    for name, (tools, requests) in sets.items():
        outcomes, held_when_sure = [], []
        for request in requests:
            context = {"user_message": request.user_message, "available_tools": tools}
            result = answered(edge.classify_sync("TOOL_SELECTION", context))
            needed, selected = set(request.tools), result.output.tools + result.output.extra
            held = needed <= set(selected)
            outcomes.append((needed <= set(selected[:6]), len(selected), held, result.confidence, not result.unsure))
            if not result.unsure:
                held_when_sure.append(held)
        means = map(fmean, zip(*outcomes, strict=True))
        table_row(name, len(tools), len(requests), *means, fmean(held_when_sure) if held_when_sure else "")


@main.command()
@click.pass_obj
def ranking(shared: Path) -> None:
    """Selections on public benchmarks."""
    report_selections({name: benchmark(shared, name) for name in BENCHMARKS})


@main.command()
@click.pass_obj
def steps(shared: Path) -> None:
    """Selections for requests of three to five steps: in their own catalog, and among those of other servers."""
    sets = {
        name: read_labelled(shared / f"tools/{name}.catalog.json", ROOT / f"data/tools/{name}.test.jsonl")
        for name in SERVERS
    }
    pool = [tool for labelled in sets.values() for tool in labelled.tools]
    pool += read_tools(read_catalog(shared / "tools/bfcl-live.catalog.json"))
    requests = [request for labelled in sets.values() for request in labelled.requests]
    report_selections(sets | {"both, with bfcl-live's tools": LabelledCatalog(pool, requests)})


def searches(tools: list[Tool]) -> dict[str, Search]:
    """Ours, and each framework's default. The tools have no arguments."""
    edge, unused, no_arguments = open_edge(), cast(Any, None), {"type": "object", "properties": {}}
    langchain, fastmcp = BM25ToolRetriever(k=FOUND), BM25SearchTransform(max_results=FOUND)
    structured = [StructuredTool(name=t.name, description=t.description, args_schema=no_arguments) for t in tools]
    served = [McpTool(name=t.name, description=t.description, parameters=no_arguments) for t in tools]
    defined = [ToolDefinition(name=t.name, description=t.description) for t in tools]
    return {
        "search_tools": lambda query: edge.search_tools(query, tools, FOUND),
        "LangChain, BM25": lambda query: [hit.tool.name for hit in langchain.retrieve(query, structured, unused)],
        "FastMCP, BM25": lambda query: [tool.name for tool in asyncio.run(fastmcp._search(served, query))],
        "pydantic-ai, keywords": lambda query: keywords_search(unused, [query], defined)[:FOUND],
    }


@main.command()
@click.pass_obj
def search(shared: Path) -> None:
    """How often a search finds the tool of a ToolE request: by its words, and by a query that a model wrote."""
    tools, requests = benchmark(shared, "toole-single")
    written = [line for _, line in read_objects(ROOT / "data/tools/toole-single.queries.jsonl")]
    sample = [(requests[line["line"] - 1], line["query"]) for line in written]
    table_row(f"In the first {FOUND}, of {len(sample)}", "The user's words", "A model's query")
    for name, find in searches(tools).items():
        found = [
            [request.tools[0] in find(text) for text in (request.user_message, query)] for request, query in sample
        ]
        table_row(name, *map(fmean, zip(*found, strict=True)))


def read_runs(path: Path) -> dict[str, list[Run]]:
    """The runs that called a tool, by catalog."""
    usage, runs = RetrieverRecipe.read(ROOT / "configs/retriever.yaml").usage, defaultdict(list)
    names: dict[str, str] = {}
    for _, record in read_objects(path):
        functions = [call["function"] for message in record["messages"] for call in message.get("tool_calls") or ()]
        for function in functions:
            function["name"] = names.get(name := function["name"]) or names.setdefault(name, usage.tool_for(name))
        if functions:
            runs[record["agent"] if record["agent"] in CATALOGS else "coding"].append(record["messages"])
    return runs


def calls(run: Run) -> list[str | None]:
    return [name_of(call) for message in run for call in message.get("tool_calls") or ()]


def coverage(savings: list[Saving]) -> float:
    return fmean(not saving.missed for saving in savings)


def row(name: str, savings: list[Saving]) -> str:
    shares = [
        coverage(savings),
        fmean(1 - s.schema_after / s.schema_before for s in savings),
        median(1 - s.input_after / s.input_before for s in savings),
        1 - sum(s.input_after for s in savings) / sum(s.input_before for s in savings),
        median(1 - s.cached_after / s.cached_before for s in savings),
        1 - sum(s.cached_after for s in savings) / sum(s.cached_before for s in savings),
    ]
    return " | ".join([f"| {name}", *(f"{share:.1%}" for share in shares)]) + " |"


def compare(tools: list[Any], runs: list[Run], history: list[Run], system_tokens: int) -> None:
    names = [str(name_of(tool)) for tool in tools]

    def replay(hidden: Callable[[Run], list[str]]) -> list[Saving]:
        return [run_saving(tools, hidden(run), run, system_tokens) for run in runs]

    def filtered(**settings: Any) -> list[Saving]:
        edge = open_edge(**settings)

        def hidden(run: Run) -> list[str]:
            chooser = ToolFilter(edge)
            chooser.select(tools, next((m["content"] or "" for m in run if m["role"] == "user"), ""))
            answered(chooser.result)
            return chooser.hidden

        return replay(hidden)

    def fixed(kept: list[str]) -> list[Saving]:
        return replay(lambda run: [name for name in names if name not in kept])

    offered = fmean(name in names for run in runs for name in calls(run))
    print(f"{len(runs)} runs, {len(tools)} tools of {sum(map(count_tokens, tools)):,} tokens, {offered:.1%} of calls")
    print("| Tools sent | Never asks | Schemas | Input, median | Input, total | Cached, median | Cached, total |")
    print(row("The filter", ours := filtered()))
    print(row("The filter, `max_tools: 6`", filtered(decisions={"tool_selection": {"max_tools": 6}})))
    with TemporaryDirectory() as folder:
        learned = read_learned(SHIPPED_RETRIEVER).model_copy(update={"toolsets": {}})
        write_retriever(SHIPPED_RETRIEVER, stranger := Path(folder, "retriever.gguf"), learned)
        print(row("The filter, without past runs", filtered(retriever=stranger)))
    uses = Counter(name for run in history for name in set(calls(run)))
    most_used = sorted(names, key=lambda name: -uses[name])
    used = [set(calls(run)).intersection(names) for run in runs]
    size = next(n for n in range(len(names) + 1) if fmean(u <= set(most_used[:n]) for u in used) >= coverage(ours))
    print(row(f"The {size} most used in training: equal coverage", fixed(most_used[:size])))
    print(row("The 6 most used in training", fixed(most_used[:6])))
    if set(VICTOR_STOCK) <= set(names):
        print(row("Victor's stock 7", fixed(VICTOR_STOCK)))


@main.command()
@click.option("--transcripts", type=Path, help="Instead of the test transcripts.")
@click.pass_obj
def replay(shared: Path, transcripts: Path | None) -> None:
    """What the filter saves on recorded runs."""
    history = read_runs(shared / "transcripts/train.jsonl.xz")
    for name, runs in read_runs(transcripts or shared / "transcripts/test.jsonl.xz").items():
        print(f"\n{name}: ", end="")
        system_tokens = VICTOR_SYSTEM_TOKENS if name == "coding" else 0
        compare(read_catalog(shared / CATALOGS[name]), runs, history[name], system_tokens)


if __name__ == "__main__":
    main()
