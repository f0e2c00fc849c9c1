"""A file's SHA-256, and the list of them that `sha256sum` writes."""

import hashlib
import re
from pathlib import Path

SUMS = "SHA256SUMS"

_LISTING = re.compile(r"(?P<digest>[0-9a-fA-F]{64}) [ *]?(?:\./)?(?P<name>[^/\\]+)")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def parse_sum(line: str) -> tuple[str, str] | None:
    """The name and the checksum of a file in the list's own folder."""
    listed = _LISTING.fullmatch(line)
    return (listed["name"], listed["digest"].lower()) if listed else None
