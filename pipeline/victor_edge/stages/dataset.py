"""Validate, de-duplicate and split examples: for a new model, or for retraining one on the user's own."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from victor_edge.decisions import BUILT_IN, Decisions
from victor_edge.decisions.base import Decision
from victor_edge.decisions.custom import DESCRIPTION, Declaration
from victor_edge.files import InputError
from victor_edge.files.checksums import sha256
from victor_edge.files.examples import Example, example_files, read_examples, write_examples
from victor_edge.logs.weak_labels import WEAK_ORIGINS
from victor_edge.stages.recipe import DatasetRecipe
from victor_edge.stages.runner import Summary
from victor_edge.stages.splits import Moments, Splitter, examples_of, teachers_of
from victor_edge.teachers.check import GOLD

_FEW_MOMENTS = 50
"""With fewer, a held-out share could show nothing, so a retraining learns from them all."""
_LEAST_VALIDATION, _LEAST_PER_LABEL = 20, 16
"""Declared decisions with fewer examples get no validation split, and so no tuning."""
_MOST_ANCHORS = 1000
"""Of each kind of moment, both of the user's unlabelled ones and of those replayed."""
_NOTHING_TO_LEARN = """nothing to learn from, so nothing was trained: no label is left from a person or a teacher.
What logs prove by themselves is too one-sided, and a retraining only replays dataset.train. To get labels:
  have a teacher label your logs:  make all LOGS=path TEACHER=anthropic:MODEL
  or label some yourself:          victor-edge review path, then make all LOGS=corrections.jsonl"""


class OwnFiles(NamedTuple):
    """The user's own data, as opposed to the recipe's."""

    labelled: Sequence[Path] = ()
    """What `distill` made of their logs."""
    extra: Sequence[Path] = ()
    holdout: Sequence[Path] = ()
    moments: Sequence[Path] = ()
    """What `collect` found in their logs, with or without labels."""


class _Splits(NamedTuple):
    by_name: dict[str, Moments]
    holdout_is_own: bool


def build(
    recipe: DatasetRecipe,
    declared: list[Declaration],
    seed: int,
    own: OwnFiles,
    out: Path,
    known: Collection[str] | None = None,
) -> Summary:
    """Writes each split as NAME.jsonl. `known` names the decisions of the model that is retrained, if one is.

    In a retraining, the decisions that are newly declared have their train and validation splits in `new/`.
    """
    splitter = Splitter(seed, recipe.task_sources)
    decisions, declared = Decisions(declared), [d for d in declared if d.decision().name not in (known or ())]
    new = [declaration.decision() for declaration in declared]
    if known is None:
        splits, holdout_is_own = _split_for_new_model(recipe, decisions, splitter, own, new)
    else:
        splits, holdout_is_own = _split_for_retraining(recipe, decisions, splitter, own, new)

    train = list(examples_of(splits["train"]))
    _require_every_field(example for example in train if example.decision.name not in (known or ()))
    untaught = _labels_without_examples(new, train)
    descriptions = [example for declaration in declared for example in _descriptions(declaration)]
    if known is None:
        write_examples(out / "train.jsonl", descriptions + train)
    else:
        write_examples(out / "train.jsonl", (example for example in train if example.decision.name in known))
        if new:
            write_examples(out / "new" / "train.jsonl", descriptions + [e for e in train if e.decision in new])
            write_examples(out / "new" / "validation.jsonl", examples_of(splits["validation"]))
    for name in splits.keys() - {"train"}:
        write_examples(out / f"{name}.jsonl", examples_of(splits[name]))
    notes = {
        "holdout": "yours" if holdout_is_own else None,
        "teachers": teachers_of(train),
        "corrections": dict(Counter(example.decision.name for example in train if example.is_correction)),
        "labels known only by their descriptions": len(untaught),
    }
    files = example_files([*own.labelled, *recipe.train, *own.extra])
    return {
        "moments": {name: len(moments) for name, moments in splits.items()},
        "dropped examples": dict(+splitter.dropped),
        "files": [f"{file.name} {sha256(file)[:16]}" for file in files],
    } | {key: note for key, note in notes.items() if note}


def _split_for_new_model(
    recipe: DatasetRecipe, decisions: Decisions, splitter: Splitter, own: OwnFiles, new: list[Decision]
) -> _Splits:
    gold = list(_read(own.holdout, decisions))
    pool: Moments = {}
    # The first label of a moment stands, and the user's own are to be trusted before a teacher's.
    extra = splitter.add(pool, _without_gold(_read(own.extra, decisions), gold))
    logged = splitter.add(pool, _without_gold(read_examples(own.labelled, decisions), gold))
    splitter.add(pool, _without_gold(_read(recipe.train, decisions), gold))
    if len(pool) < recipe.least_moments:
        wanted = f"the recipe is made for {recipe.least_moments:,} moments or more (dataset.least_moments)"
        raise InputError(f"{wanted}, and has {len(pool):,}; add its further data with EXTRA_DATA")

    named, held = splitter.gather(_read(recipe.holdout, decisions)), splitter.gather(gold)
    splitter.separate(pool, named)
    splitter.separate(pool, held)
    held = held or splitter.take(pool, recipe.holdout_share, "holdout", among=logged)
    only_declared = bool(new) and all(example.decision in new for example in examples_of(pool))
    holdout = held or named
    if not holdout and not (only_declared and len(pool) < _FEW_MOMENTS):
        holdout = splitter.take(pool, recipe.holdout_share, "holdout")
    splitter.thin_one_sided(pool, logged)
    is_few = only_declared and _too_few_to_tune(recipe, len(pool), new)
    validation = {} if is_few else splitter.take(pool, recipe.validation_share, "validation")
    train = splitter.sample(pool, recipe.most_moments, first=logged | extra)
    splits = {"train": train, "validation": validation, "holdout": holdout}
    for name, moments in splits.items():
        if not moments and not is_few:
            raise InputError(f"too few labelled examples, or too few groups, to fill the {name} split")
    return _Splits(splits, bool(held))


def _split_for_retraining(
    recipe: DatasetRecipe, decisions: Decisions, splitter: Splitter, own: OwnFiles, new: list[Decision]
) -> _Splits:
    """Train, validation and holdout hold only the user's examples, and those of decisions that the base lacks."""
    stock = list(_read(recipe.train, decisions))
    named = splitter.gather(_read(recipe.holdout, decisions))
    gold = [*_read(own.holdout, decisions), *(example for example in examples_of(named) if example.decision in new)]
    theirs = [*_read(own.extra, decisions), *read_examples(own.labelled, decisions)]
    theirs += [example for example in stock if example.decision in new or example.is_correction]
    pool = _trusted(splitter.gather(_without_gold(theirs, gold)))
    holdout = splitter.gather(gold)
    splitter.separate(pool, named)
    splitter.separate(pool, holdout)

    if not pool and not new:
        raise InputError(_NOTHING_TO_LEARN)
    is_few = len(pool) < _FEW_MOMENTS
    if not holdout and not (is_few and named):
        holdout = splitter.take(pool, recipe.holdout_share, "holdout")
    if not holdout and not named and not new:
        raise InputError("too few labelled examples, or too few groups, to fill the holdout; name dataset.holdout")
    # The base keeps its calibration, so only new decisions need validation rows.
    of_new = {key for key, (first, *_) in pool.items() if first.decision in new}
    validation: Moments = {}
    if not _too_few_to_tune(recipe, len(of_new), new):
        validation = splitter.take({key: pool[key] for key in of_new}, recipe.validation_share, "validation")
    pool = {key: examples for key, examples in pool.items() if key not in validation}
    if is_few:
        pool = {key: [_as_correction(example) for example in examples] for key, examples in pool.items()}
    splitter.thin_one_sided(pool, pool.keys())

    taken = pool | named | holdout
    groups = {example.group for example in examples_of(holdout)}
    groups |= {example.group for example in examples_of(named) if example.group != example.source}
    changing = {example.decision.moment for example in examples_of(pool) if example.decision not in new}

    def anchors(examples: Iterable[Example]) -> Moments:
        wanted = (example for example in examples if example.decision.moment in changing)
        return _sample_each_kind(splitter, _unlabelled(wanted, set(taken), groups), recipe.most_moments)

    splits = {
        "train": splitter.sample(pool, recipe.most_moments),
        "validation": validation,
        "holdout": _trusted(holdout),
        "replay": anchors(stock),
        "unlabelled": anchors(read_examples(own.moments, decisions)),
    }
    return _Splits(splits, bool(splits["holdout"]))


def _too_few_to_tune(recipe: DatasetRecipe, examples: int, declared: list[Decision]) -> bool:
    labels = sum(len(decision.questions[0].labels) for decision in declared)
    return examples * recipe.validation_share < _LEAST_VALIDATION or examples < _LEAST_PER_LABEL * labels


def _descriptions(declaration: Declaration) -> Iterator[Example]:
    decision = declaration.decision()
    for label, text in declaration.label_texts().items():
        yield Example(decision, decision.moment.parse(text), {decision.headline: label}, source=DESCRIPTION)


def _sample_each_kind(splitter: Splitter, moments: Moments, most: int | None) -> Moments:
    sample: Moments = {}
    for kind in dict.fromkeys(first.decision.moment for first, *_ in moments.values()):
        alike = {key: examples for key, examples in moments.items() if examples[0].decision.moment is kind}
        sample |= splitter.sample(alike, min(most or _MOST_ANCHORS, _MOST_ANCHORS))
    return sample


def _read(paths: Iterable[Path], decisions: Decisions) -> Iterator[Example]:
    for file in example_files(paths):
        is_empty = True
        for example in tqdm(read_examples([file], decisions), file.name, unit=" examples", leave=False, disable=None):
            is_empty = False
            yield example
        if is_empty:
            raise InputError(f"{file}: holds no example")


def _without_gold(examples: Iterable[Example], gold: list[Example]) -> Iterator[Example]:
    """Moves the examples that `review` set aside as a holdout into `gold`."""
    for example in examples:
        if example.origin == GOLD:
            gold.append(example)
        else:
            yield example


def _trusted(moments: Moments) -> Moments:
    """Without weak labels: a log proves some answers and never their opposites, so a constant would score well."""
    kept = {key: [e for e in examples if e.origin not in (*WEAK_ORIGINS, "rule")] for key, examples in moments.items()}
    return {key: examples for key, examples in kept.items() if examples}


def _as_correction(example: Example) -> Example:
    """A handful of lines written by hand are meant to change the model's answers, whether or not they say so."""
    is_hand_written = example.origin is None and example.decision in BUILT_IN
    return replace(example, origin="correction") if is_hand_written else example


def _unlabelled(examples: Iterable[Example], taken: set[str], held_groups: set[str | None]) -> Moments:
    """One example, with no output, for each moment that is in no split and in no held-out conversation."""
    moments: Moments = {}
    previous = None
    for example in examples:
        if not example.decision.learned or example.group in held_groups or example.context == previous:
            continue
        previous = example.context
        key = example.moment_key()
        if key not in taken:
            moments[key] = [Example(example.decision, example.context, {}, group=example.group, source=example.source)]
    return moments


def _require_every_field(train: Iterable[Example]) -> None:
    """A field that nothing teaches would be answered with a guess."""
    taught: dict[Decision, set[str]] = defaultdict(set)
    for example in train:
        taught[example.decision].update(example.labels, example.probabilities or ())
    for decision, questions in taught.items():
        missing = [question.field for question in decision.questions if question.name not in questions]
        if missing:
            raise InputError(f"no training example gives {missing[0]} of {decision.name}; add some, or data/train")


def _labels_without_examples(declared: list[Decision], train: list[Example]) -> list[str]:
    taught = {(e.decision, e.output.get(e.decision.headline)) for e in train if e.decision in declared}
    return [f"{d.name} {label}" for d in declared for label in d.questions[0].labels if (d, label) not in taught]
