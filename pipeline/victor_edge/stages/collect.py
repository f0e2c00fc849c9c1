"""From agents' logs to examples that are ready for `distill`."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from victor_edge.budget import merge_outcomes
from victor_edge.decisions import BUILT_IN, Decisions
from victor_edge.files import InputError
from victor_edge.files.examples import Example
from victor_edge.logs.collection import Collection, Count, collection_at
from victor_edge.logs.moments import moments_in
from victor_edge.logs.reading import read_logs, refuse_as_output
from victor_edge.logs.runs import runs_in
from victor_edge.logs.skipped import Skipped
from victor_edge.logs.transcript import Transcript


@dataclass
class Counts:
    by_decision: dict[str, Count] = field(default_factory=dict)
    """What the file holds now."""
    conversations: Counter[str] = field(default_factory=Counter)
    """Those read in this run, by agent."""
    skipped: Skipped = field(default_factory=Skipped)
    new_runs: int = 0
    """Those added to the outcomes file."""

    @property
    def total(self) -> Count:
        return Count(*map(sum, zip(*self.by_decision.values(), strict=True)))

    def table(self) -> str:
        rows = [*self.by_decision.items(), ("total", self.total)]
        width = max(len(name) for name, _ in rows)
        header = f"{'decision':<{width}}" + "".join(f"{column:>13}" for column in Count._fields)
        return "\n".join([header, *(f"{name:<{width}}" + "".join(f"{n:>13,}" for n in count) for name, count in rows)])


def collect(
    paths: Sequence[Path],
    out: Path,
    *,
    outcomes: Path | None = None,
    redact: bool = True,
    decisions: Decisions = BUILT_IN,
    progress: bool = False,
) -> Counts:
    """Adds the logs' moments to `out`, and their runs to `outcomes`. Raises InputError if there are none."""
    counts, written = Counts(), [out, outcomes] if outcomes else [out]
    refuse_as_output(out, paths)
    if outcomes:
        refuse_as_output(outcomes, [*paths, out])
    found = read_logs(paths, counts.skipped, redact=redact, decisions=decisions, leave_out=written, progress=progress)
    with collection_at(out) as collection:
        transcripts = _gather(found, collection, counts)
        if outcomes:
            counts.new_runs = merge_outcomes(outcomes, runs_in(transcripts))
        else:
            deque(transcripts, maxlen=0)
        counts.by_decision = collection.counts()
    return counts


def _gather(found: Iterator[Transcript | Example], collection: Collection, counts: Counts) -> Iterator[Transcript]:
    """Fills the collection as it yields each transcript, so that one reading of the logs writes both files."""
    item = None
    for item in found:
        if isinstance(item, Example):
            collection.add_example(item)
            continue
        group, source = item.group, item.source or item.agent
        for moment in moments_in(item):
            collection.add_moment(moment, group, source)
        counts.conversations[item.agent] += 1
        yield item
    if item is None:
        raise InputError("\n".join(["found no conversation or decision in the logs", *counts.skipped.lines()]))
