"""Which teacher to ask, and within what limits."""

from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from victor_edge.decisions.names import fold, resolve
from victor_edge.files.config import Config
from victor_edge.llm.clients import CLOUDS, split_name
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.runtime.settings import cache_folder

LOCAL = "local"
KINDS = (*CLOUDS, "ollama", LOCAL)
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

SHIPPED_NAME = "shipped"

# Dollars for a million tokens. Prices change, so we assume dear ones: the cap then errs on the safe side.
_ASSUMED_INPUT_PRICE, _ASSUMED_OUTPUT_PRICE = 15.0, 75.0


class TeacherSettings(Config):
    teacher: str | None = None
    """`anthropic:MODEL`, `openai:MODEL`, `ollama:MODEL`, `local:PATH.gguf` or `shipped`."""
    base_url: str | None = None
    api_key_env: str | None = None
    """The environment variable that holds the key. The maker's own key is sent to no other `base_url`."""
    effort: str | None = None
    """How much a reasoning model thinks."""
    votes: int = Field(default=1, ge=1, le=25)
    """Samples for each moment. Their shares become soft labels."""
    concurrency: int = Field(default=4, ge=1, le=64)
    """Requests in flight."""
    threads: int | None = Field(default=None, ge=1, le=64)
    """For a local teacher and the student. By default two."""
    max_tokens: int | None = Field(default=None, ge=1)
    """Of each answer, with any reasoning. By default 2,048, and more once reasoning has used them up."""
    max_cost: float = Field(default=5.0, ge=0)
    """Dollars that one run may spend."""
    input_price: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    """Dollars for a million tokens."""
    output_price: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    timeout: float = Field(default=300, gt=0, le=3600)
    """Seconds for one request, and the longest `Retry-After` that is waited out."""
    retries: int = Field(default=5, ge=0, le=20)
    cache: Path | None = None
    """The file that keeps the teacher's answers. By default, in the user's cache folder."""

    @field_validator("teacher")
    @classmethod
    def _kind_and_model(cls, teacher: str | None) -> str | None:
        if fold(teacher) in (SHIPPED_NAME, f"{LOCAL}:{SHIPPED_NAME}"):
            return f"{LOCAL}:{SHIPPED_NAME}"
        return ":".join(split_name(teacher, KINDS)) if teacher else None

    @field_validator("effort")
    @classmethod
    def _known_effort(cls, effort: str | None) -> str | None:
        return effort and resolve("effort", effort, EFFORTS)

    @field_validator("base_url")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url is not None and urlsplit(url).scheme not in ("http", "https"):
            raise ValueError("expected an address that starts with http:// or https://")
        return url

    @property
    def kind(self) -> str:
        return (self.teacher or "").partition(":")[0]

    @property
    def model(self) -> str:
        return (self.teacher or "").partition(":")[2]

    @property
    def teacher_file(self) -> Path | None:
        """A local teacher's GGUF, unless it is on the Hub."""
        if self.kind != LOCAL or self.model.lower().startswith("hf:"):
            return None
        return SHIPPED if self.model == SHIPPED_NAME else Path(self.model).expanduser()

    @property
    def is_free_by_default(self) -> bool:
        """Ollama, or a server on this machine that takes no key. One that takes a key may be a paid proxy."""
        return self.kind not in CLOUDS or (_is_loopback(self.base_url or "") and not self.api_key_env)

    @property
    def prices(self) -> tuple[float, float]:
        paid = not self.is_free_by_default
        return (
            _ASSUMED_INPUT_PRICE * paid if self.input_price is None else self.input_price,
            _ASSUMED_OUTPUT_PRICE * paid if self.output_price is None else self.output_price,
        )

    @property
    def cache_file(self) -> Path:
        return self.cache.expanduser() if self.cache else cache_folder() / "teachers.sqlite"

    def cost(self, tokens_read: float, tokens_written: float) -> float:
        return (tokens_read * self.prices[0] + tokens_written * self.prices[1]) / 1e6


def _is_loopback(url: str) -> bool:
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ip_address(host).is_loopback or ip_address(host).is_unspecified
    return False
