"""Models in another process: Ollama, and a cloud API to fall back on. Text is redacted before it is sent."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.base import Context, Decision
from victor_edge.decisions.result import Source
from victor_edge.decisions.tool_selection import ToolChoice, ToolRequest
from victor_edge.llm.clients import CLOUDS, Reply, Request, connect, split_name
from victor_edge.llm.clients.failures import Busy, Failure, Refused, Unanswered, Unusable
from victor_edge.llm.excerpt import show_within
from victor_edge.llm.probabilities import from_confidence, from_logprobs
from victor_edge.llm.prompt import Prompt
from victor_edge.llm.tool_choice import ToolPrompt
from victor_edge.model import ModelUnavailable
from victor_edge.runtime.backend import Prediction
from victor_edge.runtime.settings import EdgeSettings

T = TypeVar("T")

DEFAULT_OLLAMA_MODEL = "tinyllama:1.1b"
RELOAD_SECONDS = 5.0
"""The least time between two attempts to load an Ollama model."""

_LOAD_TIMEOUT_SECONDS = 600.0
_REST_SECONDS = 60.0
_MOST_IN_FLIGHT = 16
_CLOUD_TOKENS = 4096
"""For an answer, with room to reason before it."""


class _ChatModel:
    """Asks on a thread of its own: an HTTP timeout restarts with every byte, so it cannot keep a deadline."""

    decisions = BUILT_IN
    _source: Source
    _states_confidence: bool
    _window: int | None = None
    """How many tokens the model holds, where prompts must be cut to fit."""

    def __init__(self, kind: str, base_url: str | None, key_variable: str | None = None) -> None:
        self._kind, self._base_url, self._key_variable = kind, base_url, key_variable
        self._closed = False
        self._open()

    def serves(self, decision: Decision) -> bool:
        return decision.learned or decision.answer is ToolChoice

    def judge(self, decisions: Sequence[Decision], context: Context, deadline: float) -> list[Prediction]:
        if self._closed:
            raise ModelUnavailable("the provider is closed")
        if self._pid != os.getpid():
            self._open()  # A forked child has none of the parent's threads, and must not share its connections.
        if not self._slots.acquire(timeout=_seconds_to(deadline)):
            raise TimeoutError
        judged = _in_background(lambda: self._judge(decisions, context, deadline))
        judged.add_done_callback(lambda _: self._slots.release())
        try:
            return judged.result(_seconds_to(deadline))
        except Unanswered:
            _seconds_to(deadline)  # The request's own timeout may fire first.
            raise
        except (Busy, Refused) as error:
            # Only these let the provider turn to the cloud. A slow or bad answer keeps the text here.
            raise ModelUnavailable(f"{self._kind}: {error}") from None

    def close(self) -> None:
        self._closed = True
        self._client.close()

    def _open(self) -> None:
        try:
            self._client = connect(self._kind, self._base_url, self._key_variable)
        except Failure as error:
            raise ModelUnavailable(f"{self._kind}: {error}") from None
        self._slots = threading.BoundedSemaphore(_MOST_IN_FLIGHT)
        self._pid = os.getpid()

    def _judge(self, decisions: Sequence[Decision], context: Context, deadline: float) -> list[Prediction]:
        self._wait_until_ready(deadline)
        if isinstance(context, ToolRequest):
            if not context.available_tools:
                return [Prediction(ToolChoice(tools=[]), "heuristic")]
            tools = ToolPrompt(decisions[0], context, self._states_confidence, self._window)
            return [Prediction(tools.read(self._ask(tools, tools.user, deadline)), self._source)]
        prompt = Prompt(decisions, confidence=self._states_confidence)
        reply = self._ask(prompt, show_within(context, prompt.room_in(self._window)), deadline)
        parsed = prompt.read(reply)
        stated = from_confidence(decisions, parsed.labels, parsed.confidence)
        return [Prediction(from_logprobs(prompt, reply.tokens) or stated, self._source)] * len(decisions)

    def _wait_until_ready(self, deadline: float) -> None:
        """A cloud model always is."""

    def _ask(self, prompt: Prompt | ToolPrompt, user: str, deadline: float) -> Reply:
        raise NotImplementedError


class OllamaModel(_ChatModel):
    """Loads in the background, with a long timeout: Ollama abandons a load when its caller hangs up."""

    _source = "model"
    _states_confidence = False

    def __init__(self, settings: EdgeSettings) -> None:
        self._settings = settings
        self._models = list(filter(None, [settings.model or DEFAULT_OLLAMA_MODEL, settings.fallback_model]))
        super().__init__("ollama", settings.base_url)

    def _open(self) -> None:
        super()._open()
        self._preload()

    def _preload(self) -> None:
        self._preloaded_at = time.monotonic()
        self._loaded = _in_background(lambda: _first_to_work(self._models, self._load))

    def _load(self, model: str) -> str:
        self._window = self._client.window(model, _LOAD_TIMEOUT_SECONDS)
        self._client.load(model, _LOAD_TIMEOUT_SECONDS)
        return model

    def _wait_until_ready(self, deadline: float) -> None:
        with self._reloading_after_failure():
            self._loaded.result(_seconds_to(deadline))

    def _ask(self, prompt: Prompt | ToolPrompt, user: str, deadline: float) -> Reply:
        def ask(model: str) -> Reply:
            # A limit that cut off a valid answer would only waste the call.
            most = max(self._settings.max_tokens, prompt.answer_chars + 16)
            request = Request(
                model, prompt.system, user, prompt.schema, most, self._settings.temperature, logprobs=True
            )
            return self._client.ask(request, _seconds_to(deadline))

        with self._reloading_after_failure():
            loaded = self._loaded.result(_seconds_to(deadline))
            return _first_to_work(self._models[self._models.index(loaded) :], ask)

    @contextmanager
    def _reloading_after_failure(self) -> Iterator[None]:
        """The model may have been unloaded, or the server started or the model pulled since."""
        try:
            yield
        except (Failure, TimeoutError):
            if self._loaded.done() and not self._closed and time.monotonic() >= self._preloaded_at + RELOAD_SECONDS:
                self._preload()
            raise


class CloudModel(_ChatModel):
    """Never retries, since there is no time to. After a rate limit or a refusal it stays away for a while."""

    _source = "cloud"
    _states_confidence = True

    def __init__(self, settings: EdgeSettings) -> None:
        try:
            kind, self._model = split_name(settings.cloud_fallback or "", CLOUDS)
        except ValueError as error:
            raise ModelUnavailable(f"cloud_fallback: {error}") from None
        self._rest = (0.0, "")
        super().__init__(kind, settings.cloud_base_url, settings.cloud_api_key_env)

    def _ask(self, prompt: Prompt | ToolPrompt, user: str, deadline: float) -> Reply:
        until, reason = self._rest
        if time.monotonic() < until:
            raise Busy(reason)
        request = Request(self._model, prompt.system, user, prompt.schema, _CLOUD_TOKENS)
        try:
            return self._client.ask(request, _seconds_to(deadline))
        except (Busy, Refused) as error:
            wait = error.wait or 0 if isinstance(error, Busy) else _REST_SECONDS
            self._rest = max(self._rest, (time.monotonic() + wait, str(error)))
            raise


def _first_to_work(models: Sequence[str], job: Callable[[str], T]) -> T:
    """Raises the first model's failure if all fail."""
    failures = []
    for model in models:
        try:
            return job(model)
        except (Unanswered, Unusable):
            raise
        except Failure as error:
            failures.append(error)
    raise failures[0]


def _seconds_to(deadline: float) -> float:
    seconds = deadline - time.monotonic()
    if seconds <= 0:
        raise TimeoutError
    return seconds


def _in_background(job: Callable[[], T]) -> Future[T]:
    """On a daemon thread, unlike an executor's, so that a hanging server cannot delay the host's exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="victor-edge-remote", daemon=True).start()
    return future
