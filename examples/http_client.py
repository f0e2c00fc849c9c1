"""Asks a running `victor-edge serve`, with nothing but the standard library.

python examples/http_client.py [URL]
"""

import json
import os
import sys
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

URL = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8642"


def post(path: str, body: dict[str, Any]) -> Any:
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("VICTOR_EDGE_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    direct = build_opener(ProxyHandler({}))  # urllib would send even a loopback request to `http_proxy`.
    with direct.open(Request(URL + path, json.dumps(body).encode(), headers), timeout=10) as response:
        return json.load(response)


if __name__ == "__main__":
    one = post("/v1/decide", {"decision_type": "ERROR_CLASSIFICATION", "input": "read ECONNRESET"})
    names = ["TASK_CLASSIFICATION", "TOOL_NECESSITY"]
    questions = [{"decision_type": name, "input": {"user_message": "Fix the login bug"}} for name in names]
    for result in [one, *post("/v1/decide/batch", {"questions": questions})["results"]]:
        print(result["decision_type"], result["output"], f"({result['source']}, {result['latency_ms']} ms)")
