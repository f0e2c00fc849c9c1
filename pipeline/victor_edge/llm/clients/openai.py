"""OpenAI's Chat Completions API, and the servers that copy it."""

import json
import os
import re
from typing import Any

import openai

from victor_edge.llm.clients import Reply, Request
from victor_edge.llm.clients.failures import Refused, Unanswered, from_status, from_transport, reading_reply

# Servers differ in what they take. Each list is tried in order, until the server stops complaining of that part.
# A server may also ignore a limit that it does not know, so at first it gets both.
_LIMITS = [("max_completion_tokens", "max_tokens"), ("max_tokens",), ("max_completion_tokens",)]
_FORMATS = ["json_schema", "json_object", None]
_ABOUT_LIMITS = re.compile(r"max_(?:completion_)?tokens")
_ABOUT_FORMATS = re.compile(r"response.format|json.(?:schema|object|mode)|structured.output", re.IGNORECASE)


class OpenAIClient:
    def __init__(self, base_url: str | None, key: str | None) -> None:
        key = key or os.environ.get("OPENAI_API_KEY")
        if not key:
            raise Refused("no API key; set OPENAI_API_KEY")
        self._sdk = openai.OpenAI(base_url=base_url, api_key=key, max_retries=0)
        at_openai = self._sdk.base_url.host.endswith("api.openai.com")
        self._limits, self._formats = _LIMITS[-1:] if at_openai else _LIMITS, _FORMATS

    def ask(self, request: Request, seconds: float) -> Reply:
        with reading_reply():
            completion = self._negotiate(request, seconds)
            _raise_hidden_error(completion)
            choice = completion["choices"][0]
            message = choice["message"]
            ending = "refusal" if message.get("refusal") else choice["finish_reason"]
            text = _text(message.get("content"))
            reasoning = str(message.get("reasoning_content") or message.get("reasoning") or "")
            usage = completion.get("usage")
            reasoned = bool(reasoning or _reasoning_tokens(usage or {})) or not text.lstrip().startswith("{")
            return Reply(
                text,
                None if ending == "stop" else f"the answer stopped with {ending}",
                _tokens(usage) if usage else None,
                reasoning=reasoning,
                out_of_tokens=ending == "length" and reasoned,
            )

    def window(self, model: str, seconds: float) -> None:
        return None

    def close(self) -> None:
        self._sdk.close()

    def _negotiate(self, request: Request, seconds: float) -> dict[str, Any]:
        """Asks in ever plainer ways, and remembers the first that works."""
        limits, formats = self._limits, self._formats
        while True:
            try:
                completion = self._create(request, seconds, limits[0], formats[0])
            except openai.APIStatusError as error:
                complaint = error.response.text if error.status_code in (400, 422) else ""
                if len(limits) > 1 and _ABOUT_LIMITS.search(complaint):
                    limits = limits[1:]
                elif len(formats) > 1 and _ABOUT_FORMATS.search(complaint):
                    formats = formats[1:]
                else:
                    raise from_status(error.status_code, error.response.headers, error.response.text) from None
            except openai.APIError as error:
                raise from_transport(error.__cause__ or error, self._sdk.base_url) from None
            else:
                self._limits, self._formats = limits, formats
                return completion

    def _create(self, request: Request, seconds: float, limits: tuple[str, ...], format: str | None) -> dict[str, Any]:
        options: dict[str, Any] = dict.fromkeys(limits, request.max_tokens)
        system = request.system
        if format == "json_schema":
            schema = {"name": "answer", "strict": True, "schema": request.schema}
            options["response_format"] = {"type": format, format: schema}
        else:
            system += f"\n\nThe object must fit this JSON Schema: {json.dumps(request.schema)}"
            options |= {"response_format": {"type": format}} if format else {}
        if request.effort:
            options["reasoning_effort"] = request.effort
        response = self._sdk.chat.completions.with_raw_response.create(
            model=request.model,
            messages=[{"role": "system", "content": system}, {"role": "user", "content": request.user}],
            timeout=seconds,
            **options,
        )
        return json.loads(response.text)


def _raise_hidden_error(completion: dict[str, Any]) -> None:
    """A router has sent status 200 by the time its provider fails, so the error comes in the body."""
    error = completion.get("error")
    if isinstance(error, dict):
        code = str(error.get("code"))
        raise from_status(int(code) if code.isdecimal() else 502, {}, json.dumps(error))
    if completion["choices"][0].get("finish_reason") == "error":
        raise Unanswered("the provider failed in mid-answer")


def _text(content: Any) -> str:
    """Some servers give a list of parts."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return str(content or "")


def _reasoning_tokens(usage: dict[str, Any]) -> int:
    details = usage.get("completion_tokens_details") or {}
    return int(details.get("reasoning_tokens") or usage.get("reasoning_tokens") or 0)


def _tokens(usage: dict[str, Any]) -> tuple[int, int]:
    """Tokens read and written. Some servers count reasoning beside `completion_tokens`, or only in the total."""
    read, answer, reasoning = int(usage["prompt_tokens"]), int(usage["completion_tokens"]), _reasoning_tokens(usage)
    written = answer + reasoning if reasoning > answer else answer
    return read, max(written, int(usage.get("total_tokens") or 0) - read)
