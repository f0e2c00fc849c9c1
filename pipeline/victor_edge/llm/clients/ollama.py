"""Ollama's chat API."""

from typing import Any

import httpx
import ollama

from victor_edge.llm.clients import Reply, Request, Token
from victor_edge.llm.clients.failures import Refused, from_status, from_transport, reading_reply

_KEEP_ALIVE = "30m"
_MOST_RIVALS = 20


class OllamaClient:
    def __init__(self, base_url: str | None) -> None:
        self._base_url = base_url
        # Our own transport keeps local traffic away from HTTP_PROXY.
        self._transport = httpx.HTTPTransport(limits=httpx.Limits(max_keepalive_connections=0))

    def ask(self, request: Request, seconds: float) -> Reply:
        response = self._chat(
            request.model,
            seconds,
            messages=[{"role": "system", "content": request.system}, {"role": "user", "content": request.user}],
            format=request.schema,
            # Thinking would use up the tokens before the answer began. gpt-oss cannot turn it off.
            think="low" if "gpt-oss" in request.model else False,
            options={"temperature": request.temperature, "num_predict": request.max_tokens},
            logprobs=request.logprobs or None,
            top_logprobs=_MOST_RIVALS if request.logprobs else None,
        )
        return Reply(
            response.message.content or "",
            None if response.done_reason == "stop" else f"the answer stopped with {response.done_reason}",
            (response.prompt_eval_count or 0, response.eval_count or 0),
            [
                Token(token.token, {rival.token: rival.logprob for rival in [*(token.top_logprobs or ()), token]})
                for token in response.logprobs or ()
            ],
        )

    def load(self, model: str, seconds: float) -> None:
        """Returns once the model is in memory."""
        self._chat(model, seconds, messages=[])

    def close(self) -> None:
        self._transport.close()

    def _chat(self, model: str, seconds: float, **fields: Any) -> ollama.ChatResponse:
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
                self._base_url, timeout=seconds, transport=self._transport, event_hooks={"response": [check]}
            )
            try:
                return sdk.chat(model, keep_alive=_KEEP_ALIVE, **fields)
            except (ConnectionError, httpx.HTTPError) as error:
                cause = error.__context__ if isinstance(error, ConnectionError) else error
                raise from_transport(cause or error, self._base_url or "Ollama") from None
