"""What could not be read, for the user to see."""

from dataclasses import dataclass, field

_MOST_NAMED = 10


@dataclass
class Skipped:
    count: int = 0
    """Lines and items, in files that gave something else."""
    named: list[str] = field(default_factory=list)
    """The first few, each with its file, line and cause."""
    files: list[str] = field(default_factory=list)
    """Every file that gave nothing, with the cause."""

    def add(self, problem: str) -> None:
        self.count += 1
        if len(self.named) < _MOST_NAMED:
            self.named.append(problem)

    def extend(self, other: "Skipped") -> None:
        self.count += other.count
        self.named = (self.named + other.named)[:_MOST_NAMED]

    def lines(self) -> list[str]:
        """Files come first, so that harmless lines cannot hide them."""
        lines = [f"nothing read from {problem}" for problem in self.files]
        lines += [f"skipped {problem}" for problem in self.named]
        if self.count > len(self.named):
            lines.append(f"skipped {self.count - len(self.named):,} more")
        return lines
