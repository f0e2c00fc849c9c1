"""The stages of a run, in order, and what each reads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from victor_edge.decisions import Decisions
from victor_edge.extras import missing_extra
from victor_edge.files import InputError
from victor_edge.files.examples import example_files
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.stages.distill import distill
from victor_edge.stages.recipe import Recipe, model_file
from victor_edge.stages.runner import Summary, digests, read_stamp, run_again, run_stage, say

if TYPE_CHECKING:
    from victor_edge.stages.evaluate import Evaluation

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
        def work(out: Path) -> Summary:
            from victor_edge.stages.collect import collect

            counts = collect(self.logs, out / _EXAMPLES, decisions=Decisions(self.recipe.decisions))
            say(*counts.skipped.lines(), counts.table())
            return {"conversations": dict(counts.conversations)}

        return self._stage("collect", self.recipe.decisions, self.logs, work)

    def distill(self) -> Path:
        recipe, moments = self.recipe.distill, self.collect() / _EXAMPLES
        inputs = [moments]
        if recipe.teacher and recipe.kind == "local":
            inputs.append(Path(recipe.model).expanduser())

        def work(out: Path) -> Summary:
            return distill(recipe, Decisions(self.recipe.decisions), [moments], out / _EXAMPLES)

        folder = self._stage("distill", recipe, inputs, work)
        # Failed requests are made again next time, unless the spending cap is used up.
        summary = read_stamp(folder)["summary"]
        if "failures" in summary and "stopped" not in summary:
            run_again(folder)
        return folder

    def dataset(self) -> Path:
        recipe = self.recipe
        own = [self.distill() / _EXAMPLES] if self.logs else []
        train = example_files([*own, *recipe.dataset.train])
        holdout = example_files(recipe.dataset.holdout)

        def work(out: Path) -> Summary:
            from victor_edge.stages.dataset import build

            return build(recipe.dataset, Decisions(recipe.decisions), recipe.seed, own, out)

        settings = [recipe.dataset.model_dump(exclude={"train", "holdout"}), recipe.decisions, recipe.seed, len(train)]
        return self._stage("dataset", settings, [*train, *holdout], work)

    def shrink(self) -> Path:
        recipe, train = self.recipe, self.dataset() / "train.jsonl"
        earlier = model_file(recipe.shrink.base) or recipe.shrink.stage_folder
        if earlier and earlier.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"this run would overwrite its own base, {earlier}; copy that file out of {self.folder}")

        def work(out: Path) -> Summary:
            from victor_edge.stages.shrink import shrink

            return shrink(recipe.shrink, recipe.decisions, recipe.quantize.is_int4, train, out)

        settings = [recipe.shrink, recipe.decisions, recipe.quantize.is_int4]
        return self._stage("shrink", settings, [train, earlier] if earlier else [train], work)

    def sft(self) -> Path:
        recipe, dataset, start = self.recipe, self.dataset(), self.shrink()
        qat = recipe.quantize.is_int4

        def work(out: Path) -> Summary:
            from victor_edge.stages.sft import train_sft

            return train_sft(recipe.sft, recipe.seed, qat, recipe.dpo.left_out, dataset, start, out)

        return self._stage("sft", [recipe.sft, recipe.seed, qat, recipe.dpo.left_out], [dataset, start], work)

    def dpo(self) -> Path:
        recipe, dataset, start = self.recipe, self.dataset(), self.sft()
        qat = recipe.quantize.is_int4

        def work(out: Path) -> Summary:
            from victor_edge.stages.dpo import train_dpo

            return train_dpo(recipe.dpo, recipe.seed, qat, dataset, start, out)

        return self._stage("dpo", [recipe.dpo, recipe.seed, qat], [dataset, start], work)

    def linear(self) -> Path:
        train, shrunk = self.dataset() / "train.jsonl", self.shrink()

        def work(out: Path) -> Summary:
            from victor_edge.stages.linear import fit

            return fit(self.recipe.linear, train, shrunk, out)

        return self._stage("linear", self.recipe.linear, [train, shrunk], work)

    def quantize(self) -> Path:
        validation, tuned, linear = self.dataset() / "validation.jsonl", self.dpo(), self.linear()
        provenance, credits = self._provenance(), self.recipe.package.credits

        def work(out: Path) -> Summary:
            from victor_edge.stages.quantize import quantize

            return quantize(self.recipe.quantize, provenance, credits, validation, tuned, linear, out / SHIPPED.name)

        return self._stage("quantize", [provenance, credits], [validation, tuned, linear], work)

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
        model, evaluated = self._model(), self.evaluate()

        def work(out: Path) -> Summary:
            from victor_edge.stages.package import package

            return package(model, evaluated, out)

        return self._stage("package", _code(), [model, evaluated], work)

    def _score(self, name: str, holdout: list[Path]) -> "Evaluation":
        with _needing_the_train_extra():
            from victor_edge.stages.evaluate import Evaluation, evaluate

        model, other = self._model(), self.recipe.evaluate.against
        against = _path_of(other) if other else None
        inputs = [model, *holdout, *([against] if against else [])]
        folder = self._stage(name, _code(), inputs, lambda out: evaluate(model, against, holdout, out))
        evaluation = Evaluation.read(folder)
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

    def _stage(self, name: str, settings: object, inputs: list[Path], work: Callable[[Path], Summary]) -> Path:
        if name not in self._done:
            with _needing_the_train_extra():
                run_stage(self.folder / name, settings, inputs, work, shared=name == "sft")
            self._done.add(name)
        return self.folder / name


def _path_of(model: str) -> Path:
    return model_file(model) or Path(model).expanduser()


@cache
def _code() -> list[str]:
    """The runtime is an input of the stages that measure it and ship it."""
    return [digest for name, digest in digests(Path(__file__).parents[1]).items() if "__pycache__" not in name]


@contextmanager
def _needing_the_train_extra() -> Iterator[None]:
    """A stage is imported only when it has work to do: torch takes seconds, and the base install lacks it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(missing_extra(error, "train")) from error
