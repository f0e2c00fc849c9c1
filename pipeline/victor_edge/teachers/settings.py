"""Which teacher to ask, and within what limits."""

from pathlib import Path

from pydantic import Field, field_validator

from victor_edge.files.config import Config
from victor_edge.llm.clients import CLOUDS, split_name
from victor_edge.runtime.settings import cache_folder

LOCAL = "local"
KINDS = (*CLOUDS, "ollama", LOCAL)

# Dollars for a million tokens. Prices change, so we assume dear ones: the cap then errs on the safe side.
_ASSUMED_INPUT_PRICE, _ASSUMED_OUTPUT_PRICE = 15.0, 75.0


class TeacherSettings(Config):
    teacher: str | None = None
    """`anthropic:MODEL`, `openai:MODEL`, `ollama:MODEL` or `local:PATH.gguf`."""
    base_url: str | None = None
    votes: int = Field(default=1, ge=1, le=25)
    """Samples for each moment. Their shares become soft labels."""
    concurrency: int = Field(default=4, ge=1, le=64)
    """Requests in flight."""
    threads: int | None = Field(default=None, ge=1, le=64)
    """For a local teacher and the student. By default two."""
    max_tokens: int = Field(default=1024, ge=1)
    """Of each answer, with any reasoning."""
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
        return ":".join(split_name(teacher, KINDS)) if teacher else None

    @field_validator("base_url")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url is not None and not url.lower().startswith(("http://", "https://")):
            raise ValueError("expected an address that starts with http:// or https://")
        return url

    @property
    def kind(self) -> str:
        return (self.teacher or "").partition(":")[0]

    @property
    def model(self) -> str:
        return (self.teacher or "").partition(":")[2]

    @property
    def prices(self) -> tuple[float, float]:
        paid = self.kind in CLOUDS
        return (
            _ASSUMED_INPUT_PRICE * paid if self.input_price is None else self.input_price,
            _ASSUMED_OUTPUT_PRICE * paid if self.output_price is None else self.output_price,
        )

    @property
    def cache_file(self) -> Path:
        return self.cache.expanduser() if self.cache else cache_folder() / "teachers.sqlite"

    def cost(self, tokens_read: float, tokens_written: float) -> float:
        return (tokens_read * self.prices[0] + tokens_written * self.prices[1]) / 1e6
