"""The stages of a run, in order, and what each reads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from victor_edge.decisions import Decisions
from victor_edge.extras import missing_extra
from victor_edge.files import InputError
from victor_edge.files.checksums import sha256
from victor_edge.files.examples import (
    Example,
    check_examples_output,
    example_files,
    merge_examples,
    read_examples,
    write_examples,
)
from victor_edge.files.outputs import has_content
from victor_edge.runtime.embedded.location import SHIPPED
from victor_edge.stages.code import package_digest, stage_digest
from victor_edge.stages.distill import DistillRecipe, distill, estimate
from victor_edge.stages.provenance import record_making, served_decisions
from victor_edge.stages.recipe import Recipe, model_file
from victor_edge.stages.runner import Summary, read_stamp, run_again, run_stage, say
from victor_edge.teachers.settings import SHIPPED_NAME

if TYPE_CHECKING:
    from victor_edge.stages.evaluation import Verdict

_EXAMPLES = "examples.jsonl"
_LABELLED = "labelled.jsonl"
_CURVES = "curves.json"


@dataclass
class Run:
    """Each stage is a method that first brings the stages before it up to date, and returns its folder."""

    recipe: Recipe
    folder: Path
    logs: list[Path] = field(default_factory=list)
    """The user's own agent logs, to learn from."""
    model: str | None = None
    """A finished model to evaluate and package, in place of training one."""
    extra_data: list[Path] = field(default_factory=list)
    """The user's own examples, to train on."""
    holdout: list[Path] = field(default_factory=list)
    """The user's own examples, to judge by."""
    verdict: "Verdict | None" = field(default=None, init=False)
    """Set by `evaluate`, if there is a model to compare with."""
    _done: set[str] = field(default_factory=set, init=False)

    def collect(self) -> Path:
        logs = self.logs or self.recipe.logs
        if not logs:
            raise InputError("there are no logs to read; give LOGS=path (--logs), or name `logs` in the recipe")

        def work(out: Path) -> Summary:
            from victor_edge.stages.collect import collect

            counts = collect(logs, out / _EXAMPLES, decisions=Decisions(self.recipe.decisions), progress=True)
            say(*counts.skipped.lines(), counts.table())
            return {"conversations": dict(counts.conversations)}

        return self._stage("collect", self.recipe.decisions, logs, work)

    def distill(self) -> Path:
        """Labels that `label` left in the run's folder are taken over, with the user's edits."""
        recipe, moments, edited = self._distill_recipe(), self.collect() / _EXAMPLES, self.folder / _LABELLED
        teacher, base = recipe.teacher_file, self._base()
        if teacher and not teacher.is_file():
            raise InputError(f"{teacher}: no such model file")
        if teacher and base and self.logs and sha256(teacher) == sha256(base):
            raise InputError("the teacher is the model that is being retrained, so it has nothing to teach")
        inputs = [moments, *example_files(recipe.gold), *(file for file in (teacher, edited) if file and file.exists())]

        def work(out: Path) -> Summary:
            if edited.exists():
                say(f"Using the labels in {edited}. Delete that file to label afresh.")
                examples = read_examples([edited], Decisions(self.recipe.decisions))
                write_examples(out / _EXAMPLES, map(_without_overruled_soft_labels, examples))
            return distill(recipe, Decisions(self.recipe.decisions), [moments], out / _EXAMPLES)

        folder = self._stage("distill", [recipe, self.recipe.decisions], inputs, work)
        # Failed requests are made again next time, unless the spending cap is used up.
        summary = read_stamp(folder)["summary"]
        if "failures" in summary and "stopped" not in summary:
            run_again(folder)
        return folder

    def label(self) -> Path:
        """Adds what `distill` labelled to a file that the user may edit, and that later runs in this folder use."""
        decisions, edited = Decisions(self.recipe.decisions), self.folder / _LABELLED
        check_examples_output(edited)
        merge_examples(edited, read_examples([self.distill() / _EXAMPLES], decisions), decisions)
        return edited

    def estimate(self) -> Summary:
        """What the teacher would be asked, and what that would cost. Only `collect` runs, and nothing is sent."""
        if not (self.logs or self.recipe.logs):
            return {"requests": 0}
        moments = self.collect() / _EXAMPLES
        return estimate(self._distill_recipe(), Decisions(self.recipe.decisions), [moments], self.folder / _LABELLED)

    def dataset(self) -> Path:
        with _needing_the_train_extra():
            from victor_edge.stages.dataset import OwnFiles, build

        recipe, base = self.recipe, self._base()
        # These are looked for first, so that no teacher is paid before a misspelt path is found.
        train, holdout = example_files(recipe.dataset.train), example_files(recipe.dataset.holdout)
        own = OwnFiles(
            extra=example_files(self.extra_data), holdout=example_files([*self.holdout, *recipe.distill.gold])
        )
        known = self._known if base else None
        if self.logs:
            own = own._replace(labelled=[self.distill() / _EXAMPLES], moments=[self.collect() / _EXAMPLES])
        elif recipe.logs:
            train += filter(has_content, [self.distill() / _EXAMPLES])
        elif has_content(self.folder / _LABELLED):
            own = own._replace(labelled=[self.folder / _LABELLED])
        dataset = recipe.dataset.model_copy(update={"train": train, "holdout": holdout})

        def work(out: Path) -> Summary:
            return build(dataset, recipe.decisions, recipe.seed, own, out, known)

        files = [train, holdout, *own]
        options = dataset.model_dump(exclude={"train", "holdout"})
        settings = [options, recipe.decisions, recipe.seed, known, [len(group) for group in files]]
        return self._stage("dataset", settings, [file for group in files for file in group], work)

    def shrink(self) -> Path:
        recipe, train = self._training, self._training_data() / "train.jsonl"
        earlier = recipe.shrink.stage_folder
        self._refuse_to_overwrite(earlier)

        def work(out: Path) -> Summary:
            from victor_edge.stages.shrink import shrink

            return shrink(recipe.shrink, recipe.decisions, recipe.quantize.is_int4, train, out)

        settings = [recipe.shrink, recipe.decisions, recipe.quantize.is_int4]
        return self._stage("shrink", settings, [train, earlier] if earlier else [train], work)

    def sft(self) -> Path:
        recipe, dataset, start = self._training, self._training_data(), self.shrink()
        qat = recipe.quantize.is_int4

        def work(out: Path) -> Summary:
            from victor_edge.stages.sft import train_sft

            return train_sft(recipe.sft, recipe.seed, qat, recipe.dpo.left_out, dataset, start, out)

        return self._stage("sft", [recipe.sft, recipe.seed, qat, recipe.dpo.left_out], [dataset, start], work)

    def dpo(self) -> Path:
        recipe, dataset, start = self._training, self._training_data(), self.sft()
        qat = recipe.quantize.is_int4

        def work(out: Path) -> Summary:
            from victor_edge.stages.dpo import train_dpo

            return train_dpo(recipe.dpo, recipe.seed, qat, dataset, start, out)

        return self._stage("dpo", [recipe.dpo, recipe.seed, qat], [dataset, start], work)

    def linear(self) -> Path:
        train, shrunk = self._training_data() / "train.jsonl", self.shrink()

        def work(out: Path) -> Summary:
            from victor_edge.stages.linear import fit

            return fit(self.recipe.linear, train, shrunk, out)

        return self._stage("linear", self.recipe.linear, [train, shrunk], work)

    def quantize(self) -> Path:
        validation, tuned, linear = self._training_data() / "validation.jsonl", self.dpo(), self.linear()
        provenance, credits = self._provenance(), self.recipe.package.credits

        def work(out: Path) -> Summary:
            from victor_edge.stages.quantize import quantize

            return quantize(self.recipe.quantize, provenance, credits, validation, tuned, linear, out / SHIPPED.name)

        return self._stage("quantize", [provenance, credits], [validation, tuned, linear], work)

    def adapt(self) -> Path:
        """A retraining's model: the base with the user's labels, joined by any decisions that are newly declared."""
        recipe, base = self.recipe, self._base()
        if not base:
            raise InputError("there is no model to retrain; set shrink.base to a GGUF, or to `shipped`")
        self._refuse_to_overwrite(base)
        dataset, credits = self.dataset(), recipe.package.credits
        joining = self.quantize() / SHIPPED.name if self.trains_layers else None
        provenance = self._provenance(retrained=base)

        def work(out: Path) -> Summary:
            from victor_edge.stages.adapt import adapt

            model = out / SHIPPED.name
            return adapt(recipe.adapt, recipe.decisions, provenance, credits, dataset, base, joining, model)

        return self._stage("adapt", [provenance, credits], [dataset, base, *filter(None, [joining])], work)

    def evaluate(self) -> Path:
        """Raises InputError below the recipe's thresholds, or if the model is worse than the one it is compared with.

        It does so whether or not the stage had work to do.
        """
        with _needing_the_train_extra():
            from victor_edge.stages.evaluate import Evaluation, evaluate

        against = self._against()
        model, thresholds = self._model(), self.recipe.evaluate.thresholds
        holdout, own = self._holdouts()
        if not holdout:
            raise InputError("there are no examples to evaluate on; name them in dataset.holdout, or with HOLDOUT=")
        if self.model and own and not against:
            # With no model to compare with, only the thresholds can judge the user's holdout.
            holdout, own = own, []
            thresholds = thresholds.model_copy(update={"sources": {}, "each_source": None, "source_mean": None})
        curves = [file for name in ("sft", "dpo") if name in self._done for file in (self.folder / name).glob(_CURVES)]

        def work(out: Path) -> Summary:
            return evaluate(model, against, holdout, out, own=own, thresholds=thresholds, curves=curves)

        inputs = [model, *holdout, *own, *curves, *([against] if against else [])]
        losses = [thresholds.mean_loss, thresholds.decision_loss, thresholds.corrected_loss]
        settings = [package_digest(), losses, [file.name for file in inputs], len(own)]
        folder = self._stage("evaluate", settings, inputs, work)
        evaluation = Evaluation.read(folder)
        self.verdict = evaluation.verdict
        say("", evaluation.table(with_sources=thresholds.covers_sources), f"Report: {folder / 'report.html'}")

        misses = list(evaluation.misses(thresholds))
        if any("p95_ms" in miss for miss in misses):
            run_again(folder)  # The machine may just have been busy.
        if misses:
            raise InputError("\n  ".join([f"{evaluation.model} misses the recipe's thresholds:", *misses]))
        if self.verdict and self.verdict.word == "worse":
            raise InputError(f"{evaluation.model} is worse than {evaluation.against}, so it is not packaged")
        return folder

    def package(self) -> Path:
        model, evaluated = self._model(), None
        if self.model or self._holdouts()[0] or self.recipe.evaluate.thresholds.model_fields_set:
            evaluated = self.evaluate()
        else:
            say("WARNING: this model is not evaluated, since no example is held out. Name some in dataset.holdout.")

        def work(out: Path) -> Summary:
            from victor_edge.stages.package import package

            return package(model, evaluated, out)

        return self._stage("package", package_digest(), [model, *filter(None, [evaluated])], work)

    @property
    def trains_layers(self) -> bool:
        """A retraining does so only for newly declared decisions."""
        return not self._base() or bool(self._training.decisions)

    @cached_property
    def _known(self) -> list[str]:
        """The decisions that the base answers, in a retraining."""
        base = self._base()
        served = {decision.name: decision for decision in served_decisions(base)} if base else {}
        for decision in (declaration.decision() for declaration in self.recipe.decisions):
            theirs = served.get(decision.name, decision)
            inputs = [list(found.moment.context.model_fields) for found in (theirs, decision)]
            if theirs.questions != decision.questions or inputs[0] != inputs[1]:
                raise InputError(f"the base has {decision.name} with other labels or inputs; start from one without it")
        return list(served)

    @property
    def _training(self) -> Recipe:
        return self.recipe.for_training(self._known)

    def _training_data(self) -> Path:
        if not self.trains_layers:
            raise InputError("a retraining keeps its base's layers, and has the one stage `adapt` in their place")
        return self.dataset() / "new" if self._base() else self.dataset()

    def _refuse_to_overwrite(self, base: Path | None) -> None:
        if base and base.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"this run would overwrite its own base, {base}; copy that file out of {self.folder}")

    def _holdouts(self) -> tuple[list[Path], list[Path]]:
        """The files that the thresholds apply to, and those that hold the user's own held-out examples."""
        named = example_files(self.recipe.dataset.holdout)
        if self.model:
            own = example_files(self.holdout)
        else:
            dataset = self.dataset()
            named = named or list(filter(has_content, [dataset / "holdout.jsonl"]))
            own = [dataset / "holdout.jsonl"] if "holdout" in read_stamp(dataset)["summary"] else []
        return named or own, own

    def _model(self) -> Path:
        if self.model:
            return _path_of(self.model)
        return (self.adapt() if self._base() else self.quantize()) / SHIPPED.name

    def _against(self) -> Path | None:
        if self.recipe.evaluate.against:
            return _path_of(self.recipe.evaluate.against)
        return None if self.model else self._base()

    def _base(self) -> Path | None:
        """The GGUF that this run retrains, if it is a retraining."""
        return model_file(self.recipe.shrink.base)

    def _distill_recipe(self) -> DistillRecipe:
        """A retraining's student is its base. The recipe's own logs need no key: the shipped model labels them."""
        recipe, base = self.recipe.distill, self._base()
        student = recipe.student or (str(base) if base else None)
        teacher = recipe.teacher or (None if self.logs or base else SHIPPED_NAME)
        return self.recipe.with_overrides("distill", student=student, teacher=teacher).distill

    def _provenance(self, retrained: Path | None = None) -> dict[str, Any]:
        stages = ("dataset", "shrink", "sft", "dpo") if self.trains_layers else ("dataset",)
        summaries = {name: read_stamp(self.folder / name)["summary"] for name in stages}
        return record_making(self._training, summaries, retrained)

    def _stage(self, name: str, settings: object, inputs: list[Path], work: Callable[[Path], Summary]) -> Path:
        if name not in self._done:
            with _needing_the_train_extra():
                run_stage(self.folder / name, [settings, stage_digest(name)], inputs, work, shared=name == "sft")
            self._done.add(name)
        return self.folder / name


def _without_overruled_soft_labels(example: Example) -> Example:
    """Training prefers soft labels to the output, so those that an edited output contradicts must go."""
    labels = example.labels
    agreeing = {
        question: soft
        for question, soft in (example.probabilities or {}).items()
        if question not in labels or soft.get(labels[question]) == max(soft.values())
    }
    return replace(example, probabilities=agreeing or None)


def _path_of(model: str) -> Path:
    path = model_file(model) or Path(model).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    return path


@contextmanager
def _needing_the_train_extra() -> Iterator[None]:
    """A stage is imported only when it has work to do: torch takes seconds, and the base install lacks it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(missing_extra(error, "train")) from error
