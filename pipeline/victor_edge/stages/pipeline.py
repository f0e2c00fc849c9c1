"""The stages of a run, in order, and what each reads."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType

from victor_edge.decisions import Decisions
from victor_edge.files import InputError
from victor_edge.files.examples import example_files
from victor_edge.stages.recipe import Recipe, model_file
from victor_edge.stages.runner import Summary, run_stage

MODEL_FILE = "victor-edge.gguf"


@dataclass(eq=False)
class Run:
    """Each stage is a method that first brings the stages before it up to date, and returns its folder."""

    recipe: Recipe
    folder: Path
    logs: list[Path] = field(default_factory=list)
    _done: set[str] = field(default_factory=set)

    def dataset(self) -> Path:
        recipe, own = self.recipe, []
        files = example_files([*own, *recipe.dataset.train]), example_files(recipe.dataset.holdout)
        return self._stage(
            "dataset",
            [recipe.dataset.model_dump(exclude={"train", "holdout"}), recipe.decisions, recipe.seed, len(files[0])],
            [*files[0], *files[1]],
            lambda stage, out: stage.build(recipe.dataset, Decisions(recipe.decisions), recipe.seed, own, out),
        )

    def shrink(self) -> Path:
        recipe, train, earlier = self.recipe, self.dataset() / "train.jsonl", model_file(self.recipe.shrink.base)
        return self._stage(
            "shrink",
            [recipe.shrink, recipe.decisions],
            [train, *([earlier] if earlier else [])],
            lambda stage, out: stage.shrink(recipe.shrink, recipe.decisions, train, out),
        )

    def sft(self) -> Path:
        recipe, train, start = self.recipe, self.dataset() / "train.jsonl", self.shrink()
        return self._stage(
            "sft",
            [recipe.sft, recipe.seed],
            [train, start],
            lambda stage, out: stage.tune(recipe.sft, recipe.seed, train, start, out),
        )

    def dpo(self) -> Path:
        recipe, dataset, start = self.recipe, self.dataset(), self.sft()
        round_weights = recipe.quantize.type == "Q4_0"
        return self._stage(
            "dpo",
            [recipe.dpo, recipe.seed, round_weights],
            [dataset, start],
            lambda stage, out: stage.prefer(recipe.dpo, recipe.seed, round_weights, dataset, start, out),
        )

    def linear(self) -> Path:
        recipe, train, shrunk = self.recipe.linear, self.dataset() / "train.jsonl", self.shrink()
        return self._stage("linear", recipe, [train, shrunk], lambda stage, out: stage.fit(recipe, train, shrunk, out))

    def quantize(self) -> Path:
        recipe, inputs = self.recipe.quantize, [self.dataset() / "validation.jsonl", self.dpo(), self.linear()]
        return self._stage(
            "quantize", recipe, inputs, lambda stage, out: stage.quantize(recipe, *inputs, out / MODEL_FILE)
        )

    def _stage(
        self, name: str, settings: object, inputs: list[Path], work: Callable[[ModuleType, Path], Summary]
    ) -> Path:
        if name not in self._done:
            run_stage(self.folder / name, settings, inputs, lambda out: work(_module(name), out))
            self._done.add(name)
        return self.folder / name


def _module(stage: str) -> ModuleType:
    """Imported only when the stage has work to do: torch takes seconds, and the base install lacks it."""
    try:
        return import_module(f"victor_edge.stages.{stage}")
    except ModuleNotFoundError as error:
        raise InputError(f"{stage} needs {error.name}; install this package with its `train` extra") from error
