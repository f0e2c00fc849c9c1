"""The command that serves decisions over HTTP."""

import json
import os
import re
from tempfile import TemporaryDirectory
from typing import Any

import click

from victor_edge import EdgeModelProvider
from victor_edge.cli.decide import with_provider
from victor_edge.extras import missing_extra
from victor_edge.files import InputError
from victor_edge.files.lines import MAX_LINE_BYTES

_TOKEN = "VICTOR_EDGE_TOKEN"
_SHUTDOWN_SECONDS = 15


@click.command(context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help=f"Any address but loopback needs {_TOKEN}.")
@click.option("--port", type=click.IntRange(0, 65535), default=8642, help="0 takes a free one.")
@click.option("--workers", type=click.IntRange(1, 64), default=1, help="Processes, each with its own model and cache.")
@click.option("--max-body-kb", type=click.IntRange(1, MAX_LINE_BYTES // 1024), default=1024)
@click.option("--max-batch", type=click.IntRange(1), default=256, help="Questions in one request.")
@click.option("--max-queue", type=click.IntRange(1, 1024), default=64, help="Requests that a worker holds at a time.")
@with_provider
def serve(edge: EdgeModelProvider, host: str, port: int, workers: int, **limits: int) -> None:
    """Answer decisions over HTTP.

    If VICTOR_EDGE_TOKEN is set, clients must send it as a bearer token.
    """
    try:
        import uvicorn

        from victor_edge.hosts import http
    except ModuleNotFoundError as error:
        raise InputError(missing_extra(error, "serve")) from None

    server = http.ServerSettings(token=_token(), **limits)
    if not server.token and not http.is_loopback(host):
        raise InputError(f"{host!r} is not a loopback address, so other machines could call it; set {_TOKEN}")
    listening: dict[str, Any] = {"host": host, "port": port, "timeout_graceful_shutdown": _SHUTDOWN_SECONDS}
    listening |= {"workers": workers, "access_log": False, "ws": "none"}
    if workers == 1:
        os.environ.pop(http.METRICS_FOLDER, None)
        uvicorn.run(http.create_app(edge, server), **listening)
        return
    edge.close()  # It has shown that the model loads.
    # The workers already spread over the cores, and threads that outnumber the cores spin against each other.
    settings = edge.settings.model_dump(mode="json", exclude_unset=True) | {"threads": edge.settings.threads or 1}
    with TemporaryDirectory(prefix="victor-edge-metrics-") as folder:
        os.environ.update(
            {http.METRICS_FOLDER: folder, http.WORKER_SETTINGS: json.dumps([settings, server.model_dump()])}
        )
        uvicorn.run(f"{http.__name__}:worker_app", factory=True, **listening)


def _token() -> str | None:
    """From the environment, since any user can read a command line. An empty one is a mistake, not a wish for none."""
    if (token := os.environ.get(_TOKEN)) is not None and not re.fullmatch(r"[!-~]{16,}", token := token.strip()):
        raise InputError(f"{_TOKEN} must be at least 16 ASCII characters, with no spaces")
    return token
