"""One request to a chat model, through its maker's SDK. Retries and deadlines are left to the caller."""

import os
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

from victor_edge.decisions.names import resolve
from victor_edge.extras import missing_extra
from victor_edge.llm.clients.failures import Refused

CLOUDS = ("anthropic", "openai")

_CLASSES = {"anthropic": "AnthropicClient", "ollama": "OllamaClient", "openai": "OpenAIClient"}
_MAKERS = {"anthropic": "api.anthropic.com", "ollama": "ollama.com", "openai": "api.openai.com"}
_NO_KEY = "none"
"""The SDKs insist on a key, and take the maker's from the environment unless they are given one."""


class Request(NamedTuple):
    model: str
    system: str
    user: str
    schema: dict[str, Any]
    max_tokens: int
    temperature: float = 0.0
    """For Ollama. Cloud models that reason refuse it."""
    logprobs: bool = False
    """For Ollama, likewise."""
    effort: str | None = None
    """How much a reasoning model should think. By default the server's choice, and for Ollama as little as it can."""


class Token(NamedTuple):
    text: str
    rivals: dict[str, float]
    """The log probability of this token, and of the likeliest others in its place."""


class Reply(NamedTuple):
    text: str
    flaw: str | None
    """Why the text must not be used, though it was paid for."""
    usage: tuple[int, int] | None
    """Tokens read and written."""
    tokens: Sequence[Token] = ()
    reasoning: str = ""
    """What the model thought before it answered, where the server shows it."""
    out_of_tokens: bool = False
    """Whether reasoning used up `max_tokens` before the answer was whole."""


class Client(Protocol):
    def ask(self, request: Request, seconds: float) -> Reply:
        """Raises a `Failure`."""

    def window(self, model: str, seconds: float) -> int | None:
        """How many tokens the model holds, if the server would cut a longer prompt rather than refuse it."""

    def close(self) -> None: ...


def split_name(name: str, kinds: Sequence[str]) -> tuple[str, str]:
    """`ollama:qwen3:8b` is the model `qwen3:8b` of the kind `ollama`. Raises ValueError."""
    kind, _, model = name.partition(":")
    if not model.strip():
        raise ValueError(f"expected KIND:MODEL, where KIND is one of {', '.join(kinds)}; got {name!r}")
    return resolve("kind of model", kind, kinds), model.strip()


def connect(kind: str, base_url: str | None, key_variable: str | None = None) -> Any:
    """The `Client` of that kind. It sends nothing yet. Raises Refused if its SDK or its key is missing."""
    try:
        module = import_module(f"{__name__}.{kind}")
    except ModuleNotFoundError as error:
        raise Refused(missing_extra(error, "teachers")) from None
    return getattr(module, _CLASSES[kind])(base_url, _key(kind, base_url, key_variable))


def _key(kind: str, base_url: str | None, variable: str | None) -> str | None:
    """The key to send, or None to let the SDK find its maker's. That one goes to no other server unless it is named."""
    if variable:
        if not os.environ.get(variable, "").strip():
            # The name is not repeated, in case it is the key itself.
            raise Refused(
                "the environment variable that is named for the API key is not set; give its name, not the key"
            )
        return os.environ[variable].strip()
    if base_url is None:
        return None
    address = urlsplit(base_url)
    at_maker = address.scheme == "https" and f".{address.hostname}".endswith(f".{_MAKERS[kind]}")
    return None if at_maker else _NO_KEY
