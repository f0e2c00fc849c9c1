"""OpenAI's Chat Completions API, and the servers that copy it."""

import os
from typing import Any

import openai

from victor_edge.llm.clients import Reply, Request
from victor_edge.llm.clients.failures import Refused, from_status, from_transport, reading_reply

_LIMIT, _OLDER_LIMIT = "max_completion_tokens", "max_tokens"


class OpenAIClient:
    def __init__(self, base_url: str | None) -> None:
        key = os.environ.get("OPENAI_API_KEY")
        if not (key or base_url):
            raise Refused("no API key; set OPENAI_API_KEY")
        # The SDK insists on a key, which a server of one's own may not need.
        self._sdk = openai.OpenAI(base_url=base_url, api_key=key or "none", max_retries=0)
        self._limit = _LIMIT

    def ask(self, request: Request, seconds: float) -> Reply:
        with reading_reply():
            completion = self._create(request, seconds, self._limit)
            choice, usage = completion.choices[0], completion.usage
            ending = "refusal" if choice.message.refusal else choice.finish_reason
            return Reply(
                str(choice.message.content or ""),
                None if ending == "stop" else f"the answer stopped with {ending}",
                (int(usage.prompt_tokens), int(usage.completion_tokens)) if usage else None,
            )

    def close(self) -> None:
        self._sdk.close()

    def _create(self, request: Request, seconds: float, limit: str) -> Any:
        options: dict[str, Any] = {limit: request.max_tokens}
        try:
            return self._sdk.chat.completions.create(
                model=request.model,
                messages=[{"role": "system", "content": request.system}, {"role": "user", "content": request.user}],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": "answer", "strict": True, "schema": request.schema},
                },
                timeout=seconds,
                **options,
            )
        except openai.APIStatusError as error:
            if limit == _LIMIT and error.status_code in (400, 422) and _LIMIT in error.response.text:
                reply = self._create(request, seconds, _OLDER_LIMIT)
                self._limit = _OLDER_LIMIT
                return reply
            raise from_status(error.status_code, error.response.headers, error.response.text) from None
        except openai.APIError as error:
            raise from_transport(error.__cause__ or error, self._sdk.base_url) from None
