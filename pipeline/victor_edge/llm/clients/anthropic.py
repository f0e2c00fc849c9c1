"""Anthropic's Messages API."""

from typing import Any

import anthropic

from victor_edge.llm.clients import Reply, Request
from victor_edge.llm.clients.failures import Refused, from_status, from_transport, reading_reply


class AnthropicClient:
    def __init__(self, base_url: str | None, key: str | None) -> None:
        try:
            self._sdk = anthropic.Anthropic(base_url=base_url, api_key=key, max_retries=0)
        except anthropic.AnthropicError as error:
            raise Refused(str(error)) from None
        if not (self._sdk.api_key or self._sdk.auth_token or self._sdk.credentials):
            raise Refused("no API key; set ANTHROPIC_API_KEY")

    def ask(self, request: Request, seconds: float) -> Reply:
        with reading_reply():
            message = self._create(request, seconds)
            text = "".join(block.text for block in message.content if block.type == "text")
            reasoning = "\n".join(block.thinking for block in message.content if block.type == "thinking")
            return Reply(
                text,
                None if message.stop_reason == "end_turn" else f"the answer stopped with {message.stop_reason}",
                _usage(message.usage) if message.usage else None,
                reasoning=reasoning,
                out_of_tokens=message.stop_reason == "max_tokens" and bool(reasoning or not text),
            )

    def window(self, model: str, seconds: float) -> None:
        return None

    def close(self) -> None:
        self._sdk.close()

    def _create(self, request: Request, seconds: float) -> anthropic.types.Message:
        output: Any = {"format": {"type": "json_schema", "schema": request.schema}}
        if request.effort:
            output["effort"] = request.effort
        try:
            return self._sdk.messages.create(
                model=request.model,
                system=request.system,
                messages=[{"role": "user", "content": request.user}],
                output_config=output,
                max_tokens=request.max_tokens,
                timeout=seconds,
            )
        except anthropic.APIStatusError as error:
            raise from_status(error.status_code, error.response.headers, error.response.text) from None
        except anthropic.APIError as error:
            raise from_transport(error.__cause__ or error, self._sdk.base_url) from None


def _usage(usage: anthropic.types.Usage) -> tuple[int, int]:
    """Tokens that a gateway cached are counted apart from the other input."""
    cached = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
    return int(usage.input_tokens) + cached, int(usage.output_tokens)
