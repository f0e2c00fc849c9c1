"""What past runs used. A request to fix a bug names no tool, yet most such runs read, edit and use a shell."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pydantic import BaseModel, Field

from victor_edge.decisions.names import fold

_LEAST_OFFERED = 0.5
"""Of the uses in a toolset's runs: the share that a catalog must offer for those runs to speak for it."""


class Toolset(BaseModel):
    """The runs of agents that have much the same tools."""

    runs: list[tuple[list[str], int]]
    """Each set of tools that a run used, and how many runs did."""
    aliases: dict[str, str] = Field(default_factory=dict)
    """Other names for the tools in `runs`. All names are folded."""

    def uses(self) -> Counter[str]:
        return Counter(tool for tools, count in self.runs for tool in tools * count)


class Usage(NamedTuple):
    """A toolset's runs as one catalog would have served them."""

    roles: dict[str, str]
    """For each tool of the catalog, its name in the runs."""
    runs: Counter[frozenset[str]]
    shares: list[float]
    """For each tool of the catalog, the share of runs that used it."""

    def covered(self, names: Iterable[str]) -> float:
        """The share of runs that used no other tool of the catalog."""
        kept = {self.roles[name] for name in names}
        return sum(count for used, count in self.runs.items() if used <= kept) / self.runs.total()


def usage_for(names: Sequence[str], toolsets: Collection[Toolset]) -> Usage | None:
    """From the toolset that fits the catalog best, if any does."""
    best, usage = _LEAST_OFFERED, None
    for toolset in toolsets:
        roles = {name: toolset.aliases.get(fold(name), fold(name)) for name in names}
        offered, uses = frozenset(roles.values()), toolset.uses()
        if (fit := sum(count for tool, count in uses.items() if tool in offered) / max(1, uses.total())) > best:
            runs = Counter(offered.intersection(tools) for tools, count in toolset.runs for _ in range(count))
            # Beside a tool of the very name that the runs used, one with an alias is seldom the one that is called.
            alike, named = Counter(roles.values()), set(map(fold, names))
            rivals = [alike[role] if role in named and role != fold(name) else 1 for name, role in roles.items()]
            total = runs.total()
            shares = [uses[role] / count / total for role, count in zip(roles.values(), rivals, strict=True)]
            best, usage = fit, Usage(roles, runs, shares)
    return usage
