"""Measures tool selection: python eval/tools.py ranking|replay [ARGUMENTS]"""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.decisions.catalog import name_of
from victor_edge.files.lines import read_objects
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS
from victor_edge.runtime.tools import Saving, ToolFilter, count_tokens, run_saving
from victor_edge.runtime.tools.catalog_files import read_catalog, read_labelled
from victor_edge.runtime.tools.retriever import SHIPPED_RETRIEVER, Retriever
from victor_edge.stages.retriever import RetrieverRecipe
from victor_edge.training.retriever.export import write_retriever

TARGETS = {"toole-single": 0.83, "toole-multi": 0.55, "bfcl-live": 0.93}


def ranking(shared: str = "../shared", threads: str | None = None) -> None:
    edge = EdgeModelProvider(EdgeSettings(timeout_ms=LONGEST_TIMEOUT_MS, cache_ttl=0, threads=threads))
    folder = Path(shared, "tools")
    print("| Benchmark | Requests | All in six | Target | Mean confidence | Sure | All in six when sure |")
    for name, target in TARGETS.items():
        tools, requests = read_labelled(folder / f"{name}.catalog.json", folder / f"{name}.jsonl")
        outcomes = []
        for request in requests:
            context = {"user_message": request.user_message, "available_tools": tools}
            result = edge.classify_sync("TOOL_SELECTION", context)
            if result.source != "model":
                sys.exit(f"the retriever did not answer: {result.error}")
            outcomes.append((set(request.tools) <= set(result.output.tools[:6]), result.confidence, not result.unsure))
        met, confidence, sure = map(fmean, zip(*outcomes, strict=True))
        met_when_sure = fmean(met for met, _, sure in outcomes if sure)
        figures = (f"{figure:.3f}" for figure in (met, target, confidence, sure, met_when_sure))
        print(f"| {name} | {len(requests):,} |", " | ".join(figures), "|", flush=True)


Run = list[dict[str, Any]]

CATALOGS = {
    "coding": "victor/tools.json",
    "tau-airline": "tools/tau-airline.catalog.json",
    "tau-retail": "tools/tau-retail.catalog.json",
}
VICTOR_STOCK = ["edit", "read", "write", "shell", "code", "git", "web"]
VICTOR_SYSTEM_TOKENS = 1340
RECIPE = Path(__file__).parents[1] / "configs" / "retriever.yaml"


def read_runs(path: Path) -> dict[str, list[Run]]:
    """The runs that called a tool, by catalog."""
    usage, runs = RetrieverRecipe.read(RECIPE).usage, defaultdict(list)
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


def compare(tools: list[Any], runs: list[Run], history: list[Run], system_tokens: int, threads: str | None) -> None:
    names = [str(name_of(tool)) for tool in tools]

    def replay(hidden: Callable[[Run], list[str]]) -> list[Saving]:
        return [run_saving(tools, hidden(run), run, system_tokens) for run in runs]

    def filtered(**settings: Any) -> list[Saving]:
        edge = EdgeModelProvider(EdgeSettings(timeout_ms=LONGEST_TIMEOUT_MS, threads=threads, **settings))

        def hidden(run: Run) -> list[str]:
            chooser = ToolFilter(edge)
            chooser.select(tools, next((m["content"] or "" for m in run if m["role"] == "user"), ""))
            if not chooser.result or chooser.result.error:
                sys.exit(f"the retriever did not answer: {edge.warnings}")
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
        learned = Retriever(SHIPPED_RETRIEVER, 1).learned.model_copy(update={"toolsets": {}})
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


def replay(transcripts: str | None = None, shared: str = "../shared", threads: str | None = None) -> None:
    history = read_runs(Path(shared, "transcripts/train.jsonl.xz"))
    for name, runs in read_runs(Path(transcripts or f"{shared}/transcripts/test.jsonl.xz")).items():
        print(f"\n{name}: ", end="")
        system_tokens = VICTOR_SYSTEM_TOKENS if name == "coding" else 0
        compare(read_catalog(Path(shared, CATALOGS[name])), runs, history[name], system_tokens, threads)


if __name__ == "__main__":
    {"ranking": ranking, "replay": replay}[sys.argv[1]](*sys.argv[2:])
