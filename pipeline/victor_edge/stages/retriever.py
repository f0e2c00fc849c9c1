"""The retriever stage: from a sentence encoder, labelled requests and agents' logs to the GGUF that ranks tools."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from statistics import fmean
from typing import Literal, Self

import numpy as np
from pydantic import Field
from tqdm import tqdm

from victor_edge.decisions.names import fold
from victor_edge.files import InputError
from victor_edge.files.config import Config, read_yaml
from victor_edge.logs.reading import Skipped, read_logs
from victor_edge.logs.transcript import Transcript
from victor_edge.model import ModelUnavailable
from victor_edge.model.gguf_reader import GGUF
from victor_edge.runtime.embedded.worker import default_threads
from victor_edge.runtime.tools.catalog_files import LabelledCatalog, read_labelled
from victor_edge.runtime.tools.reader import Reader
from victor_edge.runtime.tools.retriever import SHIPPED_RETRIEVER, Learned, Retriever, read_learned
from victor_edge.runtime.tools.usage import Toolset
from victor_edge.stages.code import stage_digest
from victor_edge.stages.recipe import SHIPPED_BASE
from victor_edge.stages.runner import Summary, run_stage, say
from victor_edge.training.retriever.adapter import fit_adapter, pairs
from victor_edge.training.retriever.calibration import calibrate, trials
from victor_edge.training.retriever.encoder import TuneRecipe, tune_encoder
from victor_edge.training.retriever.export import BASE_FILES, read_base, write_encoder, write_retriever


class Labelled(Config):
    catalog: Path
    requests: Path
    """JSON Lines of `user_message` and `tools`."""


class UsageRecipe(Config):
    base: str | None = None
    """A retriever's GGUF, or `shipped`, whose past runs are taken over."""
    logs: list[Path] = Field(default_factory=list)
    """Agents' logs in any format that `collect` reads."""
    toolsets: dict[str, list[str]] = Field(default_factory=lambda: {"mine": ["*"]})
    """The agents in each toolset, as patterns. An agent belongs to the first that matches."""
    aliases: dict[str, list[str]] = Field(default_factory=dict)
    """Names that stand for one tool. A pattern applies to logs alone."""
    least_runs: int = Field(default=10, ge=1)
    """A tool that fewer runs used is forgotten, and its name is not stored."""

    def tool_for(self, name: str) -> str:
        folded = fold(name)
        known = (tool for tool, others in self.aliases.items() if any(fnmatchcase(folded, fold(o)) for o in others))
        return fold(next(known, name))


class RetrieverRecipe(Config):
    base: str = SHIPPED_BASE
    """An uncased BERT sentence encoder by name or folder; or a retriever's GGUF, or `shipped`, to go on from."""
    quantization: Literal["Q4_0", "Q8_0", "F16"] = "Q8_0"
    train: list[Labelled] = Field(default_factory=list)
    """Requests to learn from. Those that need a tool of `validation` are left out."""
    most_requests: int = Field(1000, ge=1)
    """From each entry of `train`, those that need fewest tools first."""
    tune: TuneRecipe = Field(default_factory=TuneRecipe)
    """Tunes the encoder, for which `base` must be a sentence encoder and not a GGUF."""
    steps: int = Field(25, ge=0)
    """Of the adapter, as is `learning_rate`."""
    learning_rate: float = Field(0.5, gt=0)
    validation: list[Labelled] = Field(default_factory=list)
    """Requests to calibrate the confidence on."""
    most_tools: int = Field(500, ge=1)
    """A larger catalog is sampled for validation."""
    usage: UsageRecipe = Field(default_factory=UsageRecipe)
    threads: int | None = Field(None, ge=1)
    seed: int = 0

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(read_yaml(path), path)


def train_retriever(recipe: RetrieverRecipe, folder: Path) -> Path:
    """Writes the retriever into `folder`, unless it is up to date, and returns its path."""
    labelled = [path for entry in recipe.train + recipe.validation for path in (entry.catalog, entry.requests)]
    if missing := [path for path in labelled + recipe.usage.logs if not path.exists()]:
        raise InputError(f"{missing[0]}: no such file")
    base = _locate(recipe.base)
    if recipe.tune.epochs and not (base.is_dir() and recipe.train):
        raise InputError("tune needs requests under `train`, and a sentence encoder as `base`, not a GGUF")
    inputs = [base, *labelled, *recipe.usage.logs, *([_locate(recipe.usage.base)] if recipe.usage.base else [])]
    try:
        run_stage(folder, [recipe, stage_digest("retriever")], inputs, lambda draft: _train(recipe, base, draft))
    except ModelUnavailable as error:
        raise InputError(str(error)) from None
    return folder / SHIPPED_RETRIEVER.name


def _train(recipe: RetrieverRecipe, base: Path, draft: Path) -> Summary:
    rng, threads = random.Random(recipe.seed), recipe.threads or default_threads()
    validation = [read_labelled(entry.catalog, entry.requests) for entry in recipe.validation]
    train = [_sample(entry, _needed(validation), recipe.most_requests, rng) for entry in recipe.train]
    if train and not any(labelled.requests for labelled in train):
        raise InputError("no training request is left: each needs a tool that a validation request needs")
    learned = Learned() if base.is_dir() else read_learned(base)
    summary: Summary = {}

    if recipe.usage.base:
        learned.toolsets |= read_learned(_locate(recipe.usage.base)).toolsets
    if recipe.usage.logs:
        learned.toolsets = learn_toolsets(recipe.usage) | _others(learned.toolsets, recipe.usage)
        summary["runs"] = {name: sum(count for _, count in found.runs) for name, found in learned.toolsets.items()}
    encoder = _make_encoder(recipe, base, train, draft / "encoder.gguf") if base.is_dir() else base
    if train:
        summary["pairs"] = sum(len(request.tools) for labelled in train for request in labelled.requests)
    if train and recipe.steps:
        plain = Retriever(encoder, threads, Learned())
        requests, tools = np.stack([pair for labelled in train for pair in pairs(plain, labelled)], axis=1)
        adapter = fit_adapter(requests, tools, recipe.steps, recipe.learning_rate, recipe.seed)
        learned.adapter = adapter.astype(np.float16).tobytes()

    trained = Retriever(encoder, threads, learned)
    scored = [trial for labelled in validation for trial in trials(trained, labelled, recipe.most_tools, rng)]
    if scored:
        learned.calibration = calibrate(scored, rng)
        summary["validation_requests"] = len(scored)
        summary["all_in_first_six"] = round(fmean(trial.met_by_first_six for trial in scored), 3)
        summary["all_selected"] = round(fmean(trial.met for trial in scored), 3)
        summary["mean_confidence"] = round(fmean(trial.confidence(learned.calibration) for trial in scored), 3)

    path = draft / SHIPPED_RETRIEVER.name
    write_retriever(encoder, path, learned)
    (draft / "encoder.gguf").unlink(missing_ok=True)
    return summary | {"size_mb": round(path.stat().st_size / 1e6, 1)}


def _make_encoder(recipe: RetrieverRecipe, base: Path, train: list[LabelledCatalog], path: Path) -> Path:
    write_encoder(base, path, recipe.quantization)
    if recipe.tune.epochs:
        backbone, reader = read_base(base), Reader(GGUF(path).metadata)
        tune_encoder(backbone, reader, train, recipe.tune, int4=recipe.quantization == "Q4_0", seed=recipe.seed)
        write_encoder(base, path, recipe.quantization, backbone)
    return path


def learn_toolsets(recipe: UsageRecipe) -> dict[str, Toolset]:
    runs: dict[str, list[set[str]]] = defaultdict(list)
    for agent, used in _runs(recipe.logs):
        fitting = (name for name, agents in recipe.toolsets.items() if any(fnmatchcase(agent, a) for a in agents))
        if name := next(fitting, None):
            runs[name].append({recipe.tool_for(tool) for tool in used})
    toolsets = {}
    for name, sets in runs.items():
        uses = Counter(tool for used in sets for tool in used)
        if known := {tool for tool, count in uses.items() if count >= recipe.least_runs}:
            counted = Counter(tuple(sorted(used & known)) for used in sets)
            aliases = {fold(other): fold(tool) for tool, others in recipe.aliases.items() for other in others}
            toolsets[name] = Toolset(
                runs=[(list(tools), count) for tools, count in counted.most_common()],
                aliases={other: tool for other, tool in aliases.items() if tool in known},
            )
    if not toolsets:
        raise InputError(f"no tool was used by {recipe.least_runs} runs; add logs, or lower usage.least_runs")
    return toolsets


def _runs(logs: list[Path]) -> list[tuple[str, set[str]]]:
    """Each conversation that used a tool: its agent, and the tools."""
    runs: dict[tuple[str, object], set[str]] = defaultdict(set)
    skipped = Skipped()
    # Only tools' names are kept, so the time that redacting would take is saved.
    for found in tqdm(read_logs(logs, skipped, redact=False), "reading logs", leave=False):
        if isinstance(found, Transcript):
            runs[found.agent, found.id or object()].update(tool for turn in found.turns for tool in turn.tools)
        elif found.decision.name == "TOOL_SELECTION":
            runs[found.source or "", found.group or object()].update(found.output.get("tools") or ())
    say(*skipped.lines())
    return [(agent, used) for (agent, _), used in runs.items() if used]


def _others(toolsets: dict[str, Toolset], recipe: UsageRecipe) -> dict[str, Toolset]:
    return {name: toolset for name, toolset in toolsets.items() if name not in recipe.toolsets}


def _needed(catalogs: Iterable[LabelledCatalog]) -> set[str]:
    return {name for labelled in catalogs for request in labelled.requests for name in request.tools}


def _sample(entry: Labelled, held_out: set[str], most: int, rng: random.Random) -> LabelledCatalog:
    labelled = read_labelled(entry.catalog, entry.requests)
    requests = [request for request in labelled.requests if held_out.isdisjoint(request.tools)]
    requests.sort(key=lambda request: (len(request.tools), rng.random()))
    return labelled._replace(requests=requests[:most])


def _locate(base: str) -> Path:
    path = SHIPPED_RETRIEVER if base == SHIPPED_BASE else Path(base).expanduser()
    if path.exists():
        return path
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(base, allow_patterns=BASE_FILES))
    except (OSError, ValueError) as error:
        raise InputError(f"base {base!r} is no file or folder, and cannot be downloaded: {error}") from None
