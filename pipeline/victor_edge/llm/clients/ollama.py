"""Ollama's chat API."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
import ollama

from victor_edge.llm.clients import Reply, Request, Token
from victor_edge.llm.clients.failures import Failure, Refused, Rejected, from_status, from_transport, reading_reply
from victor_edge.llm.excerpt import estimate_tokens

_KEEP_ALIVE = "30m"
_MOST_RIVALS = 20
_LARGEST_WINDOW = 8192
"""Holds any of our prompts. A larger one would only take memory."""
_ASSUMED_WINDOW = 2048


class OllamaClient:
    def __init__(self, base_url: str | None, key: str | None) -> None:
        self._base_url = base_url
        self._headers = {"authorization": f"Bearer {key}"} if key else {}
        self._windows: dict[str, int] = {}
        # Our own transport keeps local traffic away from HTTP_PROXY.
        self._transport = httpx.HTTPTransport(limits=httpx.Limits(max_keepalive_connections=0))

    def ask(self, request: Request, seconds: float) -> Reply:
        window = self._windows.get(request.model, _ASSUMED_WINDOW)
        if estimate_tokens(request.system + request.user) > window:
            raise Rejected(f"the prompt is longer than the {window:,} tokens that {request.model} holds")
        response = self._chat(
            request.model,
            seconds,
            {"temperature": request.temperature, "num_predict": request.max_tokens},
            messages=[{"role": "system", "content": request.system}, {"role": "user", "content": request.user}],
            format=request.schema,
            think=_think(request),
            logprobs=request.logprobs or None,
            top_logprobs=_MOST_RIVALS if request.logprobs else None,
        )
        flaw = None if response.done_reason == "stop" else f"the answer stopped with {response.done_reason}"
        if request.model in self._windows and (response.prompt_eval_count or 0) >= window - 1:
            flaw = f"Ollama cut the prompt to the {window:,} tokens that {request.model} holds"
        return Reply(
            response.message.content or "",
            flaw,
            (response.prompt_eval_count or 0, response.eval_count or 0),
            [
                Token(token.token, {rival.token: rival.logprob for rival in [*(token.top_logprobs or ()), token]})
                for token in response.logprobs or ()
            ],
            reasoning=response.message.thinking or "",
            out_of_tokens=response.done_reason == "length" and bool(response.message.thinking),
        )

    def window(self, model: str, seconds: float) -> int:
        """The model's own limit, which later requests then ask for. A small one is assumed if Ollama does not say."""
        try:
            with self._sdk(model, seconds) as sdk:
                facts = sdk.show(model).modelinfo or {}
                limit = min(int(value) for key, value in facts.items() if key.endswith(".context_length"))
        except Failure:
            return self._windows.get(model, _ASSUMED_WINDOW)
        self._windows[model] = min(limit, _LARGEST_WINDOW)
        return self._windows[model]

    def load(self, model: str, seconds: float) -> None:
        """Returns once the model is in memory."""
        self._chat(model, seconds, {}, messages=[])

    def close(self) -> None:
        self._transport.close()

    def _chat(self, model: str, seconds: float, options: dict[str, Any], **fields: Any) -> ollama.ChatResponse:
        if model in self._windows:
            options = options | {"num_ctx": self._windows[model]}
        with self._sdk(model, seconds) as sdk:
            return sdk.chat(model, keep_alive=_KEEP_ALIVE, options=options, **fields)

    @contextmanager
    def _sdk(self, model: str, seconds: float) -> Iterator[ollama.Client]:
        """A client for one request, whose errors become a `Failure`."""

        def check(response: httpx.Response) -> None:
            # The SDK's own error drops the headers, and with them Retry-After.
            if response.status_code == 404:
                raise Refused(f"Ollama has no model {model!r}; run `ollama pull {model}`")
            if response.is_error:
                response.read()
                raise from_status(response.status_code, response.headers, response.text)

        with reading_reply():
            # The SDK takes a timeout only here. With the transport shared, a client costs next to nothing.
            sdk = ollama.Client(
                self._base_url,
                timeout=seconds,
                headers=self._headers,
                transport=self._transport,
                event_hooks={"response": [check]},
            )
            try:
                yield sdk
            except (ConnectionError, httpx.HTTPError) as error:
                cause = error.__context__ if isinstance(error, ConnectionError) else error
                raise from_transport(cause or error, self._base_url or "Ollama") from None


def _think(request: Request) -> Any:
    """Off unless asked for, since thinking uses up the answer's tokens. gpt-oss takes a level, and cannot stop."""
    wanted = request.effort not in (None, "none")
    if "gpt-oss" in request.model:
        return request.effort if wanted else "low"
    return wanted
