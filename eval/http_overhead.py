"""Measures what HTTP adds to a decision: the client's round trip, less the `latency_ms` in its answer.

python eval/http_overhead.py [CALLS]
"""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from statistics import median, quantiles

TOKEN = secrets.token_urlsafe()
WARM_UP = 20


@contextmanager
def serving(workers: int) -> Iterator[HTTPConnection]:
    command = [sys.executable, "-m", "victor_edge", "serve", "--port=0", f"--workers={workers}", "--effort=network"]
    environment = os.environ | {"VICTOR_EDGE_TOKEN": TOKEN}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as server:
        try:
            said = ""
            while said.count("startup complete") < workers or not (port := re.search(r"127\.0\.0\.1:(\d+)", said)):
                if not server.stderr or not (line := server.stderr.readline()):
                    sys.exit(said)
                said += line
            with closing(HTTPConnection("127.0.0.1", int(port[1]))) as connection:
                yield connection
        finally:
            server.terminate()


def added_ms(connection: HTTPConnection, error: str) -> float:
    start = time.perf_counter()
    body = json.dumps({"decision_type": "ERROR_CLASSIFICATION", "input": {"error_message": error}}).encode()
    connection.request("POST", "/v1/decide?timeout_ms=60000", body, {"Authorization": f"Bearer {TOKEN}"})
    answer = json.load(connection.getresponse())
    return (time.perf_counter() - start) * 1000 - answer["latency_ms"]


def main(calls: int) -> None:
    for workers in (1, 2):
        with serving(workers) as connection:
            for name, error in {"cached": "read ECONNRESET", "network": "HTTP 503: shard {} is overloaded"}.items():
                times = [added_ms(connection, error.format(n)) for n in range(WARM_UP + calls)][WARM_UP:]
                p95 = quantiles(times, n=20)[-1]
                print(f"{workers} worker(s), {name:<8} median {median(times):.2f} ms, p95 {p95:.2f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
