"""Validate, de-duplicate and split examples by group."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path

from tqdm import tqdm

from victor_edge.decisions import Decisions
from victor_edge.decisions.base import Decision
from victor_edge.files import InputError
from victor_edge.files.checksums import sha256
from victor_edge.files.examples import Example, example_files, read_examples, write_examples
from victor_edge.stages.recipe import DatasetRecipe
from victor_edge.stages.runner import Summary

_MOST_ONE_SIDED = 30

Moments = dict[str, list[Example]]
"""Examples by what the model sees of their context, so that two spellings of one text are one moment."""


def build(recipe: DatasetRecipe, decisions: Decisions, seed: int, own: list[Path], out: Path) -> Summary:
    """`own` are files made from the user's logs. With them, the holdout is a share of their groups."""
    for file in example_files([*recipe.train, *recipe.holdout]):
        if not any(read_examples([file], decisions)):
            raise InputError(f"{file}: holds no example")
    dropped: Counter[str] = Counter()
    holdout = _gather(read_examples(recipe.holdout, decisions), recipe, dropped)
    logged = list(read_examples(own, decisions))
    pool = _gather(chain(logged, read_examples(recipe.train, decisions)), recipe, dropped)
    _separate(pool, holdout, dropped)

    users = _gather(logged, recipe, Counter()).keys()
    if own or not holdout:
        candidates = {key: pool[key] for key in pool if key in users or not own}
        holdout = _take(pool, _groups_to_hold(candidates, recipe.holdout_share, f"{seed} holdout")) or holdout
    _thin_one_sided(pool, [key for key in pool if key in users], dropped)
    validation = _take(pool, _groups_to_hold(pool, recipe.validation_share, f"{seed} validation"))
    shuffled = sorted(pool, key=lambda key: (not _corrected(pool[key]), key not in users, _chance(f"{seed} {key}")))
    sample = shuffled[: recipe.most_moments]
    splits = {"train": {key: pool[key] for key in sample}, "validation": validation, "holdout": holdout}

    for name, moments in splits.items():
        if not moments:
            raise InputError(f"too few labelled examples, or too few groups, to fill the {name} split")
        write_examples(out / f"{name}.jsonl", (example for examples in moments.values() for example in examples))
    _require_every_field(splits["train"])
    return {
        "moments": {name: len(moments) for name, moments in splits.items()},
        "dropped examples": dict(+dropped),
        "files": [f"{file.name} {sha256(file)[:16]}" for file in example_files([*own, *recipe.train])],
    }


def _gather(examples: Iterable[Example], recipe: DatasetRecipe, dropped: Counter[str]) -> Moments:
    moments: dict[str, dict[str, Example]] = defaultdict(dict)
    for example in tqdm(examples, "reading", unit=" examples", leave=False, disable=None):
        if not example.decision.learned or not (example.output or example.probabilities):
            dropped["nothing to learn"] += 1
            continue
        key = example.moment_key()
        siblings = moments[key]
        # A moment belongs to the group in which it was first seen.
        group = next(iter(siblings.values())).group if siblings else _group(example, recipe) or key
        if earlier := siblings.get(example.decision.name):
            dropped["duplicate"] += 1
            example = _merge(earlier, example)
        siblings[example.decision.name] = replace(example, group=group)
    return {key: list(siblings.values()) for key, siblings in moments.items()}


def _group(example: Example, recipe: DatasetRecipe) -> str | None:
    task = example.id.partition("@")[0] if example.id and example.source in recipe.task_sources else None
    return example.group or task or example.source


def _merge(earlier: Example, later: Example) -> Example:
    """The latest correction wins, and otherwise the first example. The other may add fields."""
    winner, other = (later, earlier) if later.is_correction else (earlier, later)
    try:
        return replace(winner, output=winner.decision.output(winner.decision.labels(other.output | winner.output)))
    except ValueError:
        return winner


def _separate(pool: Moments, holdout: Moments, dropped: Counter[str]) -> None:
    """A moment or a named group that stands on both sides stays in the holdout, unless the user corrected it."""
    groups = {first.group for first, *_ in holdout.values() if first.group != first.source}
    for key in [key for key, (first, *_) in pool.items() if key in holdout or first.group in groups]:
        if _corrected(pool[key]):
            holdout.pop(key, None)
        else:
            dropped["in the holdout"] += len(pool.pop(key))


def _thin_one_sided(pool: Moments, keys: list[str], dropped: Counter[str]) -> None:
    """Logs prove some decisions only one way. Thousands of such labels would teach the model to always say so."""
    proven = [(key, example) for key in keys for example in pool[key] if not example.is_correction]
    for decision in {example.decision for _, example in proven}:
        found = [(key, example) for key, example in proven if example.decision is decision]
        if len({repr(example.output.get(decision.headline)) for _, example in found}) == 1:
            for key, example in found[_MOST_ONE_SIDED:]:
                dropped["all with one label"] += 1
                pool[key].remove(example)
                if not pool[key]:
                    del pool[key]


def _groups_to_hold(moments: Moments, share: float, salt: str) -> set[str | None]:
    """Groups that hold about `share` of each kind of moment, taken in the order of a hash, so that most stay on
    their side when data is added. A group that would swamp the split, or that holds a correction, is trained on.
    """
    groups: dict[str | None, Counter[str]] = defaultdict(Counter)
    for first, *_ in moments.values():
        groups[first.group][first.decision.moment.name] += 1
    wanted = {kind: share * size for kind, size in sum(groups.values(), Counter()).items()}
    free = groups.keys() - {examples[0].group for examples in moments.values() if _corrected(examples)}
    chosen, held = set(), Counter[str]()
    for group in sorted(free, key=lambda group: _chance(f"{salt} {group}")):
        kinds = groups[group]
        if all(held[kind] + size / 2 <= wanted[kind] and size <= wanted[kind] for kind, size in kinds.items()):
            chosen.add(group)
            held += kinds
    spare = [group for group in free if groups[group].total() <= len(moments) / 2]
    return chosen or set(sorted(spare, key=lambda group: (groups[group].total(), str(group)))[:1])


def _take(moments: Moments, groups: set[str | None]) -> Moments:
    return {key: moments.pop(key) for key in list(moments) if moments[key][0].group in groups}


def _corrected(examples: Iterable[Example]) -> bool:
    return any(example.is_correction for example in examples)


def _chance(text: str) -> float:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=4).digest()) / 2**32


def _require_every_field(train: Moments) -> None:
    """A field that nothing teaches would be answered with a guess."""
    taught: dict[Decision, set[str]] = defaultdict(set)
    for example in (example for examples in train.values() for example in examples):
        taught[example.decision].update(example.labels, example.probabilities or ())
    for decision, questions in taught.items():
        if missing := [question.field for question in decision.questions if question.name not in questions]:
            raise InputError(f"no training example gives {missing[0]} of {decision.name}; add some, or data/train")
