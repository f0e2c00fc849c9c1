"""Gathering examples into moments, and dividing them so that no moment or group stands on two sides."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from victor_edge.decisions.base import Decision
from victor_edge.files.examples import Example
from victor_edge.teachers.labels import ORIGIN

Moments = dict[str, list[Example]]
"""Examples by what the model sees of their context, so that two spellings of one text are one moment."""

_MOST_ONE_SIDED = 30


@dataclass
class Splitter:
    seed: int
    task_sources: Collection[str] = ()
    dropped: Counter[str] = field(default_factory=Counter)
    """How many examples were left out, by reason."""

    def add(self, moments: Moments, examples: Iterable[Example]) -> set[str]:
        """Adds the labelled examples, merging duplicates, and returns the keys of their moments."""
        keys = set()
        for example in examples:
            if not example.decision.learned or not (example.output or example.probabilities):
                self.dropped["nothing to learn"] += 1
                continue
            key = example.moment_key()
            keys.add(key)
            siblings = moments.setdefault(key, [])
            # A moment belongs to the group in which it was first seen.
            group = siblings[0].group if siblings else self.group(example) or key
            example = replace(example, group=group)
            known = [sibling.decision for sibling in siblings]
            if example.decision in known:
                self.dropped["duplicate"] += 1
                place = known.index(example.decision)
                siblings[place] = _merge(siblings[place], example)
            else:
                siblings.append(example)
        return keys

    def gather(self, examples: Iterable[Example]) -> Moments:
        moments: Moments = {}
        self.add(moments, examples)
        return moments

    def group(self, example: Example) -> str | None:
        if example.group:
            return example.group
        if example.id and example.source in self.task_sources:
            return example.id.partition("@")[0]
        return example.source

    def separate(self, pool: Moments, holdout: Moments) -> None:
        """Drops from the pool each moment and named group that the holdout has too. A corrected moment is kept."""
        groups = {first.group for first, *_ in holdout.values() if first.group != first.source}
        shared = [key for key, (first, *_) in pool.items() if key in holdout or first.group in groups]
        for key in shared:
            if is_corrected(pool[key]):
                holdout.pop(key, None)
            else:
                self.dropped["in the holdout"] += len(pool.pop(key))

    def thin_one_sided(self, pool: Moments, keys: Collection[str]) -> None:
        """Keeps only a few examples of a decision that has one label throughout, as logs give for some.

        Thousands of them would teach the model to always give that label.
        """
        by_decision: dict[Decision, list[tuple[str, Example]]] = defaultdict(list)
        for key, examples in pool.items():
            for example in examples:
                if key in keys and not example.is_correction:
                    by_decision[example.decision].append((key, example))
        for decision, found in by_decision.items():
            if len({repr(example.output.get(decision.headline)) for _, example in found}) > 1:
                continue
            for key, example in found[_MOST_ONE_SIDED:]:
                self.dropped["all with one label"] += 1
                pool[key].remove(example)
                if not pool[key]:
                    del pool[key]

    def take(self, pool: Moments, share: float, name: str, among: Collection[str] | None = None) -> Moments:
        """Moves whole groups out of the pool: about `share` of its moments, or of those whose keys are `among`."""
        candidates = {key: examples for key, examples in pool.items() if among is None or key in among}
        groups = _choose_groups(candidates, share, f"{self.seed} {name}")
        return {key: pool.pop(key) for key in list(pool) if pool[key][0].group in groups}

    def sample(self, pool: Moments, size: int | None, first: Collection[str] = ()) -> Moments:
        """Corrections, then other moments in a random order. Those in `first` are the last to be left out."""
        shuffled = sorted(pool, key=lambda key: (not is_corrected(pool[key]), _hash(f"{self.seed} {key}")))
        ranked = sorted(shuffled, key=lambda key: not (key in first or is_corrected(pool[key])))
        chosen = set(ranked[:size])
        return {key: pool[key] for key in shuffled if key in chosen}


def examples_of(moments: Moments) -> Iterator[Example]:
    for examples in moments.values():
        yield from examples


def is_corrected(examples: Iterable[Example]) -> bool:
    return any(example.is_correction for example in examples)


def teachers_of(examples: Iterable[Example]) -> list[str]:
    origins = {example.origin or "" for example in examples}
    return sorted({origin.removeprefix(ORIGIN).partition("+")[0] for origin in origins if origin.startswith(ORIGIN)})


def _merge(earlier: Example, later: Example) -> Example:
    """The latest correction wins, and otherwise the first example. The other may add fields."""
    winner, other = (later, earlier) if later.is_correction else (earlier, later)
    try:
        labels = winner.decision.labels(other.output | winner.output)
    except ValueError:
        return winner
    return replace(winner, output=winner.decision.output(labels))


def _choose_groups(moments: Moments, share: float, salt: str) -> set[str | None]:
    """Groups that hold about `share` of each kind of moment. None is too large for that, and none has a correction.

    They are taken in the order of a hash, so that most stay on their side when data is added.
    """
    kinds_by_group: dict[str | None, Counter[str]] = defaultdict(Counter)
    for first, *_ in moments.values():
        kinds_by_group[first.group][first.decision.moment.name] += 1
    totals = Counter(first.decision.moment.name for first, *_ in moments.values())
    wanted = {kind: share * total for kind, total in totals.items()}
    corrected = {examples[0].group for examples in moments.values() if is_corrected(examples)}
    free = sorted(kinds_by_group.keys() - corrected, key=lambda group: _hash(f"{salt} {group}"))

    chosen = set()
    held: Counter[str] = Counter()
    for group in free:
        kinds = kinds_by_group[group]
        if all(held[kind] + size / 2 <= wanted[kind] and size <= wanted[kind] for kind, size in kinds.items()):
            chosen.add(group)
            held += kinds
    if chosen or not free:
        return chosen
    smallest = min(free, key=lambda group: (kinds_by_group[group].total(), str(group)))
    return {smallest} if kinds_by_group[smallest].total() <= len(moments) / 2 else set()


def _hash(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=4).digest()
