"""The stages of a run, in order, and what each reads."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import Any

from victor_edge.decisions import Decisions
from victor_edge.extras import missing_extra
from victor_edge.files import InputError
from victor_edge.files.examples import example_files
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.stages.recipe import Recipe, model_file
from victor_edge.stages.runner import Summary, digests, read_stamp, run_again, run_stage, say

_LIBRARIES = ["victor-edge-model", "torch", "transformers", "trl", "peft", "gguf", "llama-cpp-python"]
_EXAMPLES = "examples.jsonl"


@dataclass
class Run:
    """Each stage is a method that first brings the stages before it up to date, and returns its folder."""

    recipe: Recipe
    folder: Path
    logs: list[Path] = field(default_factory=list)
    """The user's own agent logs, to learn from."""
    model: str | None = None
    """A finished model to evaluate and package, in place of training one."""
    _done: set[str] = field(default_factory=set)

    def collect(self) -> Path:
        def work(stage: ModuleType, out: Path) -> Summary:
            counts = stage.collect(self.logs, out / _EXAMPLES, decisions=Decisions(self.recipe.decisions))
            say(*counts.skipped.lines(), counts.table())
            return {"conversations": dict(counts.conversations)}

        return self._stage("collect", self.recipe.decisions, self.logs, work)

    def distill(self) -> Path:
        recipe, files = self.recipe.distill, [self.collect() / _EXAMPLES]
        teacher = [Path(recipe.model).expanduser()] if recipe.teacher and recipe.kind == "local" else []
        folder = self._stage(
            "distill",
            recipe,
            [*files, *teacher],
            lambda stage, out: stage.distill(recipe, Decisions(self.recipe.decisions), files, out / _EXAMPLES),
        )
        # Failed requests are made again next time, unless the spending cap is used up.
        if "failures" in (summary := read_stamp(folder)["summary"]) and "stopped" not in summary:
            run_again(folder)
        return folder

    def dataset(self) -> Path:
        recipe, own = self.recipe, [self.distill() / _EXAMPLES] if self.logs else []
        train, holdout = example_files([*own, *recipe.dataset.train]), example_files(recipe.dataset.holdout)
        return self._stage(
            "dataset",
            [recipe.dataset.model_dump(exclude={"train", "holdout"}), recipe.decisions, recipe.seed, len(train)],
            [*train, *holdout],
            lambda stage, out: stage.build(recipe.dataset, Decisions(recipe.decisions), recipe.seed, own, out),
        )

    def shrink(self) -> Path:
        recipe, train, earlier = self.recipe, self.dataset() / "train.jsonl", model_file(self.recipe.shrink.base)
        if earlier and earlier.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"this run would overwrite its own base, {earlier}; copy that file out of {self.folder}")
        return self._stage(
            "shrink",
            [recipe.shrink, recipe.decisions],
            [train, *([earlier] if earlier else [])],
            lambda stage, out: stage.shrink(recipe.shrink, recipe.decisions, train, out),
        )

    def sft(self) -> Path:
        recipe, seed, inputs = self.recipe.sft, self.recipe.seed, [self.dataset() / "train.jsonl", self.shrink()]
        return self._stage("sft", [recipe, seed], inputs, lambda stage, out: stage.tune(recipe, seed, *inputs, out))

    def dpo(self) -> Path:
        settings = [self.recipe.dpo, self.recipe.seed, self.recipe.quantize.type == "Q4_0"]
        inputs = [self.dataset(), self.sft()]
        return self._stage("dpo", settings, inputs, lambda stage, out: stage.prefer(*settings, *inputs, out))

    def linear(self) -> Path:
        recipe, inputs = self.recipe.linear, [self.dataset() / "train.jsonl", self.shrink()]
        return self._stage("linear", recipe, inputs, lambda stage, out: stage.fit(recipe, *inputs, out))

    def quantize(self) -> Path:
        recipe, inputs = self.recipe.quantize, [self.dataset() / "validation.jsonl", self.dpo(), self.linear()]
        made = [self._provenance(), self.recipe.package.credits]
        return self._stage(
            "quantize", made, inputs, lambda stage, out: stage.quantize(recipe, *made, *inputs, out / SHIPPED.name)
        )

    def evaluate(self) -> Path:
        """Raises InputError below the recipe's thresholds, whether or not the stage had work to do.

        Thresholds apply to the recipe's own holdout. With logs, the model is scored on a share of those as well.
        """
        named = example_files(self.recipe.dataset.holdout)
        if self.logs and named and not self.model:
            self._score("evaluate-logs", [self.dataset() / "holdout.jsonl"])
        holdout = named if self.model or (self.logs and named) else [self.dataset() / "holdout.jsonl"]
        if misses := list(self._score("evaluate", holdout).misses(self.recipe.evaluate.thresholds)):
            if any("p95_ms" in miss for miss in misses):
                run_again(self.folder / "evaluate")  # The machine may just have been busy.
            raise InputError("\n  ".join(["the model misses the recipe's thresholds:", *misses]))
        return self.folder / "evaluate"

    def package(self) -> Path:
        inputs = [self._model(), self.evaluate()]
        return self._stage("package", _code(), inputs, lambda stage, out: stage.package(*inputs, out))

    def _score(self, name: str, holdout: list[Path]) -> Any:
        model, other = self._model(), self.recipe.evaluate.against
        against = other and _path_of(other)
        inputs = [model, *holdout, *([against] if against else [])]
        folder = self._stage(name, _code(), inputs, lambda stage, out: stage.evaluate(model, against, holdout, out))
        evaluation = _module("evaluate").Evaluation.read(folder)
        say("", evaluation.table(), f"Report: {folder / 'report.html'}")
        return evaluation

    def _model(self) -> Path:
        return _path_of(self.model) if self.model else self.quantize() / SHIPPED.name

    def _provenance(self) -> dict[str, Any]:
        """What the model file records of its making. Paths stay out: the file may be published."""
        private = {
            "dataset": {"train", "holdout"},
            "shrink": {"base"},
            "distill": True,
            "evaluate": True,
            "package": True,
        }
        return {
            "recipe": self.recipe.model_dump(mode="json", exclude=private),  # type: ignore[arg-type]
            "stages": {name: read_stamp(self.folder / name)["summary"] for name in ("dataset", "shrink", "sft", "dpo")},
            "libraries": {name: version(name) for name in _LIBRARIES},
        }

    def _stage(
        self, name: str, settings: object, inputs: list[Path], work: Callable[[ModuleType, Path], Summary]
    ) -> Path:
        if name not in self._done:
            module = name.partition("-")[0]
            run_stage(self.folder / name, settings, inputs, lambda out: work(_module(module), out), name == "sft")
            self._done.add(name)
        return self.folder / name


def _path_of(model: str) -> Path:
    return model_file(model) or Path(model).expanduser()


@cache
def _code() -> list[str]:
    """The runtime is an input of the stages that measure it and ship it."""
    return [digest for name, digest in digests(Path(__file__).parents[1]).items() if "__pycache__" not in name]


def _module(stage: str) -> ModuleType:
    """Imported only when the stage has work to do: torch takes seconds, and the base install lacks it."""
    try:
        return import_module(f"victor_edge.stages.{stage}")
    except ModuleNotFoundError as error:
        raise InputError(missing_extra(error, "train")) from error
