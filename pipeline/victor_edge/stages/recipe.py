"""A run's recipe: one section for each stage."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from victor_edge.decisions import Decisions
from victor_edge.decisions.custom import Declaration
from victor_edge.decisions.names import as_list, fold
from victor_edge.files import InputError
from victor_edge.files.config import Config, read_yaml
from victor_edge.runtime.embedded.location import locate
from victor_edge.stages.distill import DistillRecipe
from victor_edge.training.settings import TrainingRecipe

SHIPPED_BASE = "shipped"
_DECLARED_DEFAULTS: dict[str, dict[str, Any]] = {
    "shrink": {"layers": 6, "vocabulary": 32_768},
    "sft": {"epochs": 4, "learning_rate": 2e-4},
    "dpo": {"epochs": 0},
}
_REVISIONS = {
    "HuggingFaceTB/SmolLM2-135M": "93efa2f097d58c2a74874c7e644dbc9b0cee75a2",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}

Paths = Annotated[list[Annotated[Path, AfterValidator(Path.expanduser)]], BeforeValidator(as_list)]


class DatasetRecipe(Config):
    train: Paths = Field(default_factory=list)
    """Files and folders of examples, or `hf:owner/name`. A retraining only replays them."""
    holdout: Paths = Field(default_factory=list)
    """Examples to evaluate on. Training rows that also stand here are dropped."""
    validation_share: float = Field(default=0.08, gt=0, le=0.5)
    """Of the groups: kept out of training, to calibrate on."""
    holdout_share: float = Field(default=0.15, gt=0, le=0.4)
    """Of the groups, when `holdout` names no files."""
    task_sources: list[str] = Field(default_factory=list)
    """Benchmarks whose runs are independent. Their group is an example's id up to `@`, not its source."""
    most_moments: int | None = Field(default=None, ge=1)
    """Train on a sample of this size, which takes the user's own examples first."""
    least_moments: int = Field(default=0, ge=0)
    """Refuse to train a new model on fewer: for a recipe whose data comes separately."""


class ShrinkRecipe(Config):
    base: str = "HuggingFaceTB/SmolLM2-135M"
    """A SmolLM or a BERT, by name or folder; a stage's folder, taken whole; or, to retrain, a GGUF or `shipped`."""
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    """What declared decisions start from, if `base` is not named or is a GGUF."""
    revision: str | None = None
    """The base's commit on the Hub. Those that our recipes use are pinned already."""
    layers: int = Field(default=4, ge=1)
    """How many of the first layers to keep."""
    vocabulary: int = Field(default=8192, ge=512)
    exits: list[Annotated[int, Field(ge=1)]] = Field(default_factory=list)
    """An encoder's layers after which an early head may settle a decision."""

    @property
    def stage_folder(self) -> Path | None:
        folder = Path(self.base).expanduser()
        return folder if (folder / "heads.safetensors").is_file() else None

    @property
    def pinned_revision(self) -> str | None:
        return self.revision or _REVISIONS.get(self.base)


class MomentRecipe(Config):
    share: float = Field(default=1, gt=0, le=1)
    """Of its rows, to train on."""
    exit: int | None = None
    """One of `shrink.exits`, at which most of its rows stop: for a moment that is long and needs few layers."""


class SftRecipe(TrainingRecipe):
    epochs: float = Field(default=1, gt=0)
    lora_rank: int = Field(default=0, ge=0)
    """Zero trains all weights."""
    rationale_weight: float = Field(default=0.1, ge=0)
    """Of a decoder's next-token loss on the teacher's reasoning. An encoder learns none."""
    rationale_share: float = Field(default=0.25, ge=0, le=1)
    """The share of rows whose reasoning is learned, since its tokens cost as much as the context's."""
    correction_repeats: int = Field(default=32, ge=1)
    """How often a correction is seen in each epoch."""
    quantized_share: float = Field(default=0.25, ge=0, le=1)
    """The last part of training, in which the weights are rounded as Q4_0 will round them."""
    moments: dict[str, MomentRecipe] = Field(default_factory=dict)
    """Where to save time, by moment: `request`, `reply`, `steps` or `error`."""
    source_shares: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)
    """For the sources that match a pattern, such as `written *`, the share of rows in place of their moment's."""


class DpoRecipe(TrainingRecipe):
    learning_rate: float = Field(default=1e-4, gt=0)
    batch_size: int = Field(default=16, ge=1)
    beta: float = Field(default=0.1, gt=0)
    searched_moments: int = Field(default=2000, ge=0)
    """How many training moments, up to a twentieth, SFT leaves out for DPO to find the student's mistakes on."""

    @property
    def left_out(self) -> int:
        return self.searched_moments if self.epochs else 0


class LinearRecipe(Config):
    inverse_penalty: float = Field(default=3.0, gt=0)
    """Logistic regression's C: higher fits the training data more closely."""
    iterations: int = Field(default=60, ge=1)
    source_weights: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """By pattern, as `sft.source_shares`. Contrasts that only the network can read would mislead this tier."""


class QuantizeRecipe(Config):
    type: Literal["Q4_0", "Q8_0", "F16"] = "Q4_0"
    accurate_loss: float = Field(default=0.001, ge=0, le=1)
    """The accuracy that `effort: accurate` may lose by letting the linear tier or an early exit answer."""
    fast_loss: float = Field(default=0.008, ge=0, le=1)
    member_recall: float = Field(default=0.75, ge=0, le=1)
    """The share of each prompt section's uses that should be found, even at some cost in precision."""

    @property
    def is_int4(self) -> bool:
        return self.type == "Q4_0"


class AdaptRecipe(Config):
    correction_weight: float = Field(default=30, gt=0)
    """How many labels a correction is worth."""
    anchor_weight: float = Field(default=500, ge=0)
    """How many labels the base's own answers are worth together. Higher changes less."""


class Thresholds(Config):
    """`evaluate` fails unless each one that is set holds."""

    mean: float | None = None
    decisions: dict[str, float] = Field(default_factory=dict)
    """The least score of single decisions."""
    sources: dict[str, float] = Field(default_factory=dict)
    """The least share of a source's examples that have every field right."""
    each_source: float | None = None
    """The same for all sources that `sources` does not name."""
    source_mean: float | None = None
    recall: float | None = None
    """Of each headline label that has enough examples."""
    fallback: float | None = None
    ece: float | None = None
    p95_ms: float | None = None
    size_mb: float | None = None
    mean_loss: float = Field(default=0.01, ge=0)
    """How much of the other model's mean score may be lost."""
    decision_loss: float = Field(default=0.03, ge=0)
    corrected_loss: float = Field(default=0.2, ge=0)
    """Of a decision that the user corrected, on the recipe's holdout, whose labels they may have overruled."""

    @property
    def covers_sources(self) -> bool:
        return bool(self.sources or self.each_source or self.source_mean)


class EvaluateRecipe(Config):
    thresholds: Thresholds = Field(default_factory=Thresholds)
    against: str | None = None
    """A GGUF, or `shipped`, to compare with. In a retraining, the base by default."""


class PackageRecipe(Config):
    credits: str = ""
    """Markdown for the model card about the training data and its licences."""
    license: str = "other"
    """The model's licence, as the Hugging Face Hub spells it."""


class Recipe(Config):
    seed: int = 0
    decisions: list[Declaration] = Field(default_factory=list)
    """Decisions of your own."""
    logs: Paths = Field(default_factory=list)
    """Agent logs whose labelled moments join `dataset.train`. The user's own logs take their place."""
    distill: DistillRecipe = Field(default_factory=DistillRecipe)
    dataset: DatasetRecipe = Field(default_factory=DatasetRecipe)
    shrink: ShrinkRecipe = Field(default_factory=ShrinkRecipe)
    sft: SftRecipe = Field(default_factory=SftRecipe)
    dpo: DpoRecipe = Field(default_factory=DpoRecipe)
    linear: LinearRecipe = Field(default_factory=LinearRecipe)
    quantize: QuantizeRecipe = Field(default_factory=QuantizeRecipe)
    adapt: AdaptRecipe = Field(default_factory=AdaptRecipe)
    evaluate: EvaluateRecipe = Field(default_factory=EvaluateRecipe)
    package: PackageRecipe = Field(default_factory=PackageRecipe)

    @model_validator(mode="after")
    def _names_known_decisions(self) -> Self:
        decisions = Decisions(self.decisions)
        for name in self.evaluate.thresholds.decisions:
            decisions[name]
        return self

    @classmethod
    def read(cls, path: Path, assignments: Sequence[str] = ()) -> Self:
        """Each assignment, such as `sft.epochs=2`, overrides the file."""
        values = _with_parents(path, ())
        for assignment in assignments:
            _assign(values, assignment)
        return cls.parse(values, f"{path} with --set" if assignments else path)

    def for_training(self, known: Collection[str]) -> Self:
        """What the stages from `shrink` to `quantize` follow. They leave out the decisions that a base GGUF knows."""
        recipe = self.model_copy(update={"decisions": [d for d in self.decisions if d.decision().name not in known]})
        if not recipe.decisions or ("base" in self.shrink.model_fields_set and not known):
            return recipe
        for section, defaults in _DECLARED_DEFAULTS.items():
            given = getattr(self, section).model_dump(exclude_unset=True)
            recipe = recipe.with_overrides(section, **defaults | given)
        return recipe.with_overrides("shrink", base=self.shrink.encoder)

    def with_overrides(self, section: str, **changes: Any) -> Self:
        """With other values in one section. None leaves a value as it is."""
        old = getattr(self, section)
        values = old.model_dump(exclude_unset=True) | {
            key: value for key, value in changes.items() if value is not None
        }
        return self.model_copy(update={section: old.parse(values, section)})


def model_file(name: str) -> Path | None:
    """The GGUF that a recipe means by `name`, if it means one."""
    if name == SHIPPED_BASE:
        return locate(None)
    return locate(name) if name.lower().endswith(".gguf") or name.startswith("hf:") else None


def _with_parents(path: Path, children: tuple[Path, ...]) -> dict[str, Any]:
    """A recipe `extends` another beside it, and then holds only the keys that differ."""
    if path.resolve() in children:
        raise InputError(f"{path}: the recipe extends itself")
    own = {fold(key): value for key, value in read_yaml(path).items()}
    if not (parent := own.pop("extends", None)):
        return own
    merged = _with_parents(path.parent / str(parent), (*children, path.resolve()))
    for key, value in own.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merged[key] | value if both else value
    return merged


def _assign(values: dict[str, Any], assignment: str) -> None:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise InputError(f"--set {assignment}: expected key=value, such as sft.epochs=2")
    try:
        value = yaml.safe_load(text)
    except yaml.YAMLError:
        raise InputError(f"--set {assignment}: the value is not valid YAML; write a list as [a,b]") from None
    *sections, last = key.strip().split(".")
    for section in sections:
        name = _spelling(section, values)
        values[name] = values.get(name) or {}
        if not isinstance(values[name], dict):
            raise InputError(f"--set {assignment}: {section} has no keys of its own")
        values = values[name]
    values[_spelling(last, values)] = value


def _spelling(key: str, values: dict[str, Any]) -> str:
    """The key as the recipe spells it, if it has it."""
    return next((known for known in reversed(values) if fold(known) == fold(key)), key)
