"""One request to a chat model, through its maker's SDK. Retries and deadlines are left to the caller."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any, NamedTuple, Protocol

from victor_edge.decisions.names import resolve
from victor_edge.extras import missing_extra
from victor_edge.llm.clients.failures import Refused

CLOUDS = ("anthropic", "openai")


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


class Client(Protocol):
    def ask(self, request: Request, seconds: float) -> Reply:
        """Raises a `Failure`."""

    def close(self) -> None: ...


def split_name(name: str, kinds: Sequence[str]) -> tuple[str, str]:
    """`ollama:qwen3:8b` is the model `qwen3:8b` of the kind `ollama`. Raises ValueError."""
    kind, _, model = name.partition(":")
    if not model.strip():
        raise ValueError(f"expected KIND:MODEL, where KIND is one of {', '.join(kinds)}; got {name!r}")
    return resolve("kind of model", kind, kinds), model.strip()


_CLASSES = {"anthropic": "AnthropicClient", "ollama": "OllamaClient", "openai": "OpenAIClient"}


def connect(kind: str, base_url: str | None) -> Any:
    """The `Client` of that kind. It sends nothing yet. Raises Refused if its SDK or its key is missing."""
    try:
        module = import_module(f"{__name__}.{kind}")
    except ModuleNotFoundError as error:
        raise Refused(missing_extra(error, "teachers")) from None
    return getattr(module, _CLASSES[kind])(base_url)
