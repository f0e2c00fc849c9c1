"""How a request fails, sorted by what to do next."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime

from victor_edge.decisions.names import explain
from victor_edge.files.redaction import redact

_NO_MONEY = re.compile(r"insufficient_quota|spend.limit|credit balance|usage limits|billing_not_active", re.I)
# Some servers speak of quota in an ordinary rate limit.
_BRIEF_LIMIT = re.compile(r"per.min|per.second|concurren", re.I)
_MODERATION = re.compile(r"moderat|flagged|content.(?:policy|filter)|guardrail|refusal", re.I)
_KEY_ADVICE = "a server other than the maker's gets a key only if api_key_env (or cloud_api_key_env) names its variable"


class Failure(Exception):
    billable = False
    """Whether the server may have done the work, and charged for it."""


class Refused(Failure):
    """No request will succeed until the user acts: a bad key, an unknown model, spent credit."""


class Busy(Failure):
    """The same request may succeed later."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Unreachable(Busy):
    """No connection could be made."""


class Unanswered(Busy):
    """The request was sent, and its reply was late or cut off."""

    billable = True


class Rejected(Failure):
    """This request is at fault. Others may succeed."""


class Unusable(Failure):
    """The reply is truncated, a refusal, or not what the schema asks for."""

    billable = True


def from_status(status: int, headers: Mapping[str, str], body: str) -> Failure:
    message = f"HTTP {status}: {' '.join(redact(body[:4000]).split())[:300]}"
    wait = retry_after(headers)
    if status == 402 or (status in (400, 429) and _NO_MONEY.search(body) and not _BRIEF_LIMIT.search(body)):
        return Refused(f"out of credit ({message})")
    if status in (408, 409, 429) or status >= 500:
        return Rejected(message) if headers.get("x-should-retry") == "false" else Busy(message, wait)
    if status == 403 and _MODERATION.search(body):
        return Rejected("HTTP 403: the server's moderation refused the text")  # The body quotes that text.
    if status == 401:
        return Refused(f"{message}; {_KEY_ADVICE}")
    return Rejected(message) if status in (400, 413, 422) else Refused(message)


def from_transport(error: BaseException, address: object) -> Failure:
    """`error` is from httpx, or from the fork of it that the cloud SDKs use."""
    name = type(error).__name__
    if name in ("ConnectError", "ConnectTimeout", "UnsupportedProtocol"):
        return Unreachable(f"cannot connect to {redact(str(address))}")
    return Unanswered("no reply in time" if "Timeout" in name else f"the connection broke ({name})")


@contextmanager
def reading_reply() -> Iterator[None]:
    """A proxy's page or a half-compatible server gets past the SDKs, which do not check what they parse."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise Unusable(f"the reply is not in the API's format ({explain(error)[:100]})") from None


def retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
