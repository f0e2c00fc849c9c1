"""Decisions over HTTP."""

import asyncio
import json
import logging
import os
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import asdict
from hmac import compare_digest
from importlib.metadata import version
from ipaddress import ip_address
from itertools import groupby
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from pydantic import Field
from starlette.exceptions import HTTPException as Refusal
from starlette.requests import ClientDisconnect, HTTPConnection

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.decisions.names import explain
from victor_edge.files.config import Config
from victor_edge.files.examples import parse_question
from victor_edge.files.lines import parse_object
from victor_edge.guard import Advice, Guard
from victor_edge.hosts.http_bodies import (
    Conversation,
    Decided,
    DecidedBatch,
    Problem,
    conversation_schema,
    question_schema,
    request_body,
)
from victor_edge.runtime.input_limits import check_size

WORKER_SETTINGS = "VICTOR_EDGE_WORKER_SETTINGS"
METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

_BODY_SECONDS = 10
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5)

Timeout = Annotated[float | None, Query(gt=0, le=60_000, description="For each decision, in place of the server's.")]


class ServerSettings(Config):
    token: str | None = Field(None, repr=False)
    """Without one, only this machine's programs are served."""
    max_body_kb: int = 1024
    max_batch: int = 256
    max_queue: int = 64
    """Requests that one worker holds at a time."""


def is_loopback(host: str | None) -> bool:
    try:
        return ip_address(host or "").is_loopback
    except ValueError:
        return (host or "").lower() == "localhost"


class _Service:
    """One worker's answers, queue and metrics."""

    def __init__(self, edge: EdgeModelProvider, limits: ServerSettings) -> None:
        self._edge, self._limits, self._held = edge, limits, 0
        # A thread for each place in the queue: all waiting is then for the model, and counts against the deadline.
        self._threads = ThreadPoolExecutor(limits.max_queue, "victor-edge-http")
        self.registry = CollectorRegistry()
        metric: dict[str, Any] = {"namespace": "victor_edge", "registry": self.registry}
        self._decided = Counter("decisions", "Answers.", ["decision_type", "source", "unsure"], **metric)
        self._fallbacks = Counter("fallbacks", "Answers that the model failed to give.", ["decision_type"], **metric)
        self._seconds = Histogram("decision_seconds", "Time to answer.", ["decision_type"], buckets=_BUCKETS, **metric)
        self._advised = Counter("advice", "The guard's advice.", ["action"], **metric)
        self.refused = Counter("refusals", "Requests that got an error.", ["status"], **metric)

    async def serve(self, request: Request, job: Callable[..., Any], timeout_ms: float | None) -> Response:
        if self._held >= self._limits.max_queue:
            raise HTTPException(503, "the queue is full", {"Retry-After": "1"})
        self._held += 1
        try:
            body = await self._read(request)
            work = self._threads.submit(lambda: _json(job(parse_object(body), timeout_ms)))
            return await asyncio.wrap_future(work)
        except ValueError as error:
            raise HTTPException(422, explain(error).removesuffix(" on each line")) from None
        finally:
            self._held -= 1

    def one(self, question: dict[str, Any], timeout_ms: float | None) -> dict[str, Any]:
        decision, context = self._parse(question)
        return self._answer([decision], context, timeout_ms)[0]

    def many(self, batch: dict[str, Any], timeout_ms: float | None) -> dict[str, Any]:
        if not isinstance(questions := batch.get("questions"), list):
            raise ValueError('expected {"questions": [...]}')
        if len(questions) > self._limits.max_batch:
            raise HTTPException(413, f"a batch may hold {self._limits.max_batch} questions")
        results: list[dict[str, Any]] = []
        # Neighbours about one moment share a forward pass. Their text is compared, since `1 == True`.
        for _, group in groupby(map(self._parse_or_explain, questions), lambda asked: repr(asked[1])):
            names, (context, *_) = zip(*group, strict=True)
            results += self._answer(names, context, timeout_ms) if context else [{"error": why} for why in names]
        return {"results": results}

    def guard(self, request: dict[str, Any], timeout_ms: float | None) -> dict[str, Any]:
        asked = Conversation.model_validate(request)
        guard = Guard(self._edge, **asked.options.model_dump())
        advice = guard.advise(guard.read(asked.messages), asked.tools, asked.conversation_id, timeout_ms)
        self._advised.labels(advice.action).inc()
        return asdict(advice)

    async def _read(self, request: Request) -> bytes:
        body, declared = bytearray(), int(request.headers.get("content-length", 0))
        most = self._limits.max_body_kb * 1024
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                chunks = request.stream()
                while max(declared, len(body)) <= most:
                    if not (chunk := await anext(chunks)):
                        return bytes(body)
                    body += chunk
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, f"the body did not arrive within {_BODY_SECONDS} seconds") from None
        raise HTTPException(413, f"the body is larger than {self._limits.max_body_kb} KB")

    def _parse(self, question: object) -> tuple[str, Any]:
        if not isinstance(question, dict):
            raise ValueError('expected {"decision_type", "input"}')
        decision, context = parse_question(question, self._edge.decisions)
        check_size(context)
        given = question.get("input")
        # Parsing drops the key by which the log groups a conversation.
        return decision.name, given if isinstance(given, dict) and "conversation_id" in given else context

    def _parse_or_explain(self, question: object) -> tuple[str, Any]:
        try:
            return self._parse(question)
        except ValueError as error:
            return explain(error), None

    def _answer(self, decisions: Sequence[str], context: Any, timeout_ms: float | None) -> list[dict[str, Any]]:
        results = self._edge.classify_many_sync(decisions, context, timeout_ms)
        for result in results:
            self._decided.labels(result.decision_type, result.source, str(result.unsure).lower()).inc()
            self._fallbacks.labels(result.decision_type).inc(bool(result.error))
            self._seconds.labels(result.decision_type).observe(result.latency_ms / 1000)
        return [result.line() | ({"fallback": result.error} if result.error else {}) for result in results]


def create_app(edge: EdgeModelProvider, settings: ServerSettings) -> FastAPI:
    service = _Service(edge, settings)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        edge.flush()

    async def refuse(request: Request, error: Any) -> Response:
        if isinstance(error, RequestValidationError):
            error = Refusal(422, "; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors()))
        service.refused.labels(error.status_code).inc()
        return _json({"error": error.detail}, error.status_code, error.headers)

    # No page of documentation: FastAPI's would load its scripts from another site.
    app = FastAPI(
        title="victor-edge",
        version=version("victor-edge-model"),
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
        exception_handlers={Refusal: refuse, RequestValidationError: refuse},
    )
    problems: dict[int | str, Any] = {status: {"model": Problem} for status in (401, 403, 408, 413, 422, 503)}
    guarded = APIRouter(dependencies=[Depends(_Token(settings.token) if settings.token else _local)])
    question = question_schema(edge)
    questions = {"type": "array", "items": question, "maxItems": settings.max_batch}
    batch = {"type": "object", "properties": {"questions": questions}, "required": ["questions"]}

    @guarded.post("/v1/decide", response_model=Decided, responses=problems, openapi_extra=request_body(question))
    async def decide(request: Request, timeout_ms: Timeout = None) -> Response:
        return await service.serve(request, service.one, timeout_ms)

    @guarded.post(
        "/v1/decide/batch", response_model=DecidedBatch, responses=problems, openapi_extra=request_body(batch)
    )
    async def decide_batch(request: Request, timeout_ms: Timeout = None) -> Response:
        """Answers in order. A bad question gets an error in its place."""
        return await service.serve(request, service.many, timeout_ms)

    @guarded.post(
        "/v1/guard", response_model=Advice, responses=problems, openapi_extra=request_body(conversation_schema())
    )
    async def guard(request: Request, timeout_ms: Timeout = None) -> Response:
        """Says what to do about a conversation, after a round's tool results or after a reply."""
        return await service.serve(request, service.guard, timeout_ms)

    @guarded.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """In Prometheus's text format, summed over the workers."""
        registry = service.registry
        if METRICS_FOLDER in os.environ:
            MultiProcessCollector(registry := CollectorRegistry())
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health", responses={503: {"description": "The model did not load, and rules answer."}})
    async def health() -> Response:
        return _json({"status": "degraded"}, 503) if edge.load_error else _json({"status": "ok"})

    app.include_router(guarded)
    return app


def worker_app() -> FastAPI:
    """Each of several workers is a new process, which loads the model for itself."""
    logging.basicConfig(format="Warning: %(message)s")
    edge, server = json.loads(os.environ[WORKER_SETTINGS])
    return create_app(EdgeModelProvider(EdgeSettings(**edge)), ServerSettings(**server))


class _Token(HTTPBearer):
    def __init__(self, token: str) -> None:
        super().__init__(scheme_name="token", auto_error=False)
        self._token = token.encode()

    async def __call__(self, request: HTTPConnection) -> None:
        given = await super().__call__(request)
        if not given or not compare_digest(given.credentials.encode(), self._token):
            raise HTTPException(401, "send the token as `Authorization: Bearer TOKEN`", {"WWW-Authenticate": "Bearer"})


async def _local(request: Request) -> None:
    """A web page can reach loopback too, but its requests name its origin, or its own host."""
    if "origin" in request.headers or not is_loopback(request.url.hostname):
        raise HTTPException(403, "without a token, only programs that call a loopback address are served")


def _json(content: object, status: int = 200, headers: Any = None) -> Response:
    # ASCII, because an answer may echo a lone surrogate, which UTF-8 cannot hold.
    return Response(json.dumps(content), status, headers, "application/json")
