"""Errors that recur, grouped by their wording."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from victor_edge.logs.transcript import Transcript

_HOST = "(the host)"
_REMEDIES = {
    "permanent": "Retrying cannot help. Mend the cause, or tell the agent in its prompt how to avoid it.",
    "transient": "It passes with time. Have the host retry after a wait.",
    "retryable": "It passes at once. Have the host retry.",
}

# The lines that hosts put around a command's output.
_FRAME = re.compile(
    r"[\w :<]{0,20}(?:exit|return)\w*(?: with)?[ _]?(?:code|status)\W*\d|chunk id|wall time|original token|output:$",
    re.I,
)
_NAMES_A_CAUSE = re.compile(
    r"error|exception|fatal|denied|not found|no such|cannot|can't|invalid|timed? ?out|fail|refused", re.I
)
# Quoted names, paths, ids and numbers: what differs between two cases of one error.
_PARTICULARS = re.compile(r"(?<!\w)'[^']*'|`[^`]*`|(?<![{,:] )(?<![{,:])\"[^\"]*\"|\S*[/\\\d]\S*|\S+\.\w{1,4}\b")


@dataclass
class RecurringError:
    tool: str
    line: str
    """The line that names the cause, in the first case."""
    example: str
    runs: Counter[int] = field(default_factory=Counter)
    """How often it came in each run, by the run's number."""
    error_type: str | None = None

    @property
    def count(self) -> int:
        return self.runs.total()

    @property
    def remedy(self) -> str:
        return _REMEDIES.get(self.error_type or "", "")


class ErrorGroups:
    def __init__(self) -> None:
        self._groups: dict[tuple[str, str], RecurringError] = {}

    def add(self, transcript: Transcript, run: int) -> None:
        for tool, error in _errors(transcript):
            line = _cause(error)
            wording = " ".join(re.findall(r"\w+", _PARTICULARS.sub(" ", line.lower()))[:12])
            self._groups.setdefault((tool, wording), RecurringError(tool, line, error)).runs[run] += 1

    @property
    def failed_calls(self) -> int:
        return sum(group.count for group in self._groups.values() if group.tool != _HOST)

    def recurring(self) -> list[RecurringError]:
        """Those that came more than once, the commonest first."""
        return sorted((group for group in self._groups.values() if group.count > 1), key=lambda group: -group.count)


def _errors(transcript: Transcript) -> Iterator[tuple[str, str]]:
    for turn in transcript.turns:
        yield from ((step.tool, step.result or "") for step in turn.steps if step.tool and step.is_error)
        yield from ((_HOST, error) for error in turn.errors)


def _cause(error: str) -> str:
    """The first line that names a cause, or a traceback's last. Where none does, the output's last line."""
    lines = [line.strip() for line in error.splitlines() if line.strip()]
    output = [line for line in lines if not _FRAME.match(line)]
    if not output:
        return next((line for line in lines if "code" in line), error.strip() or "(no message)")[:300]
    causes = [line for line in output if _NAMES_A_CAUSE.search(line)] or output[-1:]
    return causes[-1 if "Traceback (most recent" in error else 0][:300]
