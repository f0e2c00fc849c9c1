"""Scores the ranking on the tool benchmarks: the share of requests with every needed tool among the first six.

python eval/tools_ranking.py [SHARED] [THREADS]
"""

import sys
from pathlib import Path
from statistics import fmean

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.runtime.settings import LONGEST_TIMEOUT_MS
from victor_edge.runtime.tools.catalog_files import read_labelled

TARGETS = {"toole-single": 0.83, "toole-multi": 0.55, "bfcl-live": 0.93}


def main(shared: str = "../shared", threads: str | None = None) -> None:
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


if __name__ == "__main__":
    main(*sys.argv[1:])
