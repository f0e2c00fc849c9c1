"""A command for each stage of the pipeline."""

import os
from pathlib import Path

import click

from victor_edge.files import InputError
from victor_edge.model import ModelUnavailable
from victor_edge.stages.pipeline import Run
from victor_edge.stages.recipe import Recipe
from victor_edge.stages.runner import say
from victor_edge.training.distributed import processes


def _path(text: str) -> Path:
    """make passes a `~` on as it is."""
    return Path(text).expanduser()


def _command(name: str, purpose: str, stage: str | None = None) -> click.Command:
    @click.command(name, help=f"{purpose}\n\nEarlier stages run first, unless their inputs are unchanged.")
    @click.option("--config", type=_path, required=True, help="The recipe, a YAML file.")
    @click.option("--out", type=_path, help="The run's folder.  [default: runs/ and the recipe's name]")
    @click.option("--extra-data", type=_path, multiple=True, help="Further examples to train on.")
    @click.option("--logs", type=_path, multiple=True, help="Agent logs to learn from and to evaluate on.")
    @click.option("--teacher", help="Who labels the logs, in place of the recipe's teacher.")
    def command(
        config: Path,
        out: Path | None,
        extra_data: tuple[Path, ...],
        logs: tuple[Path, ...],
        teacher: str | None,
        model: str | None = None,
        against: str | None = None,
    ) -> None:
        if processes() == 1:
            # TRL refuses several GPUs unless each has its own process.
            os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
        recipe = Recipe.read(config)
        recipe = recipe.with_overrides("dataset", train=[*recipe.dataset.train, *extra_data])
        recipe = recipe.with_overrides("distill", teacher=teacher).with_overrides("evaluate", against=against)
        try:
            folder = getattr(Run(recipe, out or Path("runs", config.stem), list(logs), model), stage or name)()
        except ModelUnavailable as error:
            raise InputError(str(error)) from None
        say(f"Result: {folder}")

    if (stage or name) in ("evaluate", "package"):
        click.option("--model", help="A finished GGUF, or `shipped`, in place of training one.")(command)
        click.option("--against", help="A GGUF, or `shipped`, to compare with.")(command)
    return command


everything = _command("all", "Go from examples or logs to an evaluated, packaged GGUF.", stage="package")
dataset = _command("dataset", "Validate, de-duplicate and split the examples.")
shrink = _command("shrink", "Cut the base model to the recipe's layers and vocabulary.")
sft = _command("sft", "Tune the network on the labels and rationales.")
dpo = _command("dpo", "Tune it on corrections and its own mistakes.")
linear = _command("linear", "Fit the linear tier.")
quantize = _command("quantize", "Write the GGUF and calibrate it.")
evaluate = _command("evaluate", "Score the GGUF on the holdout; fail below the thresholds.")
package = _command("package", "Write the GGUF, its card, checksums and a wheel.")
