"""Times indexing a catalog, and then whole decisions about it, with the schemas passed anew in each call.

python eval/tools_speed.py [TOOLS] [THREADS] [SHARED]
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.files.lines import read_objects
from victor_edge.runtime.tools import index_tools
from victor_edge.runtime.tools.catalog_files import read_catalog

REQUESTS = 200


def main(size: str = "500", threads: str | None = None, shared: str = "../shared") -> None:
    folder = Path(shared, "tools")
    names = ("bfcl-live", "github-mcp", "seal-tools", "toole-single", "copilot-chat")
    tools = [tool for name in names for tool in read_catalog(folder / f"{name}.catalog.json")][: int(size)]
    edge = EdgeModelProvider(EdgeSettings(threads=threads))
    start = time.perf_counter()
    index_tools(edge, tools, wait=True)
    print(f"{len(tools):,} tools, {len(json.dumps(tools)):,} bytes: indexed in {time.perf_counter() - start:.1f} s")
    for name in ("bfcl-live", "toole-single", "toole-multi"):
        messages = list(dict.fromkeys(line["user_message"] for _, line in read_objects(folder / f"{name}.jsonl")))
        wall, cpu = [], []
        for message in messages[:: len(messages) // REQUESTS][:REQUESTS]:
            start = time.process_time()
            result = edge.classify_sync("TOOL_SELECTION", {"user_message": message, "available_tools": tools})
            if result.source != "model":
                sys.exit(f"the retriever did not answer: {result.error}")
            wall.append(result.latency_ms)
            cpu.append((time.process_time() - start) * 1000)
        figures = [*np.percentile(wall, [50, 95]), *np.percentile(cpu, [50, 95])]
        print(name, "p50 {:.1f} ms, p95 {:.1f} ms (CPU time {:.1f} and {:.1f})".format(*figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
