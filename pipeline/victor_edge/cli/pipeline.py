"""A command for each stage of the pipeline."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from victor_edge.files import InputError
from victor_edge.model import ModelUnavailable
from victor_edge.stages.pipeline import Run
from victor_edge.stages.recipe import Recipe
from victor_edge.stages.runner import say
from victor_edge.training.distributed import processes

# What `--stop-after` takes, and the method of `Run` for it.
_EARLY_STAGES = {"collect": "collect", "distill": "label"}
_LAYER_STAGES = ("shrink", "sft", "dpo", "linear", "quantize")


def _path(text: str) -> Path:
    """make passes a `~` on as it is."""
    return Path(text).expanduser()


@contextmanager
def _ending_on_the_verdict(run: Run) -> Iterator[None]:
    """The verdict is the last line, whether or not the run fails."""
    try:
        yield
    except (InputError, ModelUnavailable) as error:
        click.ClickException(str(error)).show()
        raise click.exceptions.Exit(1) from None
    finally:
        if run.verdict:
            click.echo(run.verdict)


def _command(name: str, purpose: str, stage: str | None = None) -> click.Command:
    @click.command(name, help=f"{purpose}\n\nEarlier stages run first, unless their inputs are unchanged.")
    @click.option("--config", type=_path, required=True, metavar="FILE", help="The recipe, in YAML.")
    @click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Override it: --set sft.epochs=2.")
    @click.option("--out", type=_path, metavar="FOLDER", help="For the run.  [default: runs/ and the recipe's name]")
    @click.option("--logs", type=_path, multiple=True, metavar="PATH", help="Your agent's logs, or example lines.")
    @click.option("--teacher", help="Who labels the logs, in place of the recipe's teacher.")
    @click.option("--extra-data", type=_path, multiple=True, metavar="PATH", help="Further examples to train on.")
    @click.option("--holdout", type=_path, multiple=True, metavar="PATH", help="Your own examples to judge by.")
    @click.option("--dry-run", is_flag=True, help="Estimate what the teacher would cost. Send and train nothing.")
    def command(
        config: Path,
        assignments: tuple[str, ...],
        out: Path | None,
        logs: tuple[Path, ...],
        teacher: str | None,
        extra_data: tuple[Path, ...],
        holdout: tuple[Path, ...],
        dry_run: bool,
        model: str | None = None,
        against: str | None = None,
        stop_after: str | None = None,
    ) -> None:
        if processes() == 1:
            # TRL refuses several GPUs unless each has its own process.
            os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
        recipe = Recipe.read(config, assignments)
        recipe = recipe.with_overrides("distill", teacher=teacher).with_overrides("evaluate", against=against)
        if model and (logs or teacher or extra_data):
            raise click.UsageError("--model trains nothing, so it takes no logs, teacher or data; use --holdout")
        if teacher and not (logs or recipe.logs):
            raise click.UsageError("a teacher labels logs, and there are none; give LOGS=path (--logs)")
        run = Run(recipe, out or Path("runs", config.stem), list(logs), model, list(extra_data), list(holdout))
        with _ending_on_the_verdict(run):
            if dry_run:
                say(*(f"{key}: {value}" for key, value in run.estimate().items()), "A dry run: nothing was sent.")
            else:
                method = _EARLY_STAGES[stop_after] if stop_after else stage or name
                if method in _LAYER_STAGES and not run.trains_layers:
                    say(f"A retraining keeps its base's layers, so `adapt` takes the place of `{method}`.")
                    method = "adapt"
                say(f"Result: {getattr(run, method)()}")

    if (stage or name) in ("evaluate", "package"):
        click.option("--model", help="A finished GGUF, or `shipped`, in place of training one.")(command)
        click.option("--against", help="A GGUF, or `shipped`, to compare with. A worse model fails.")(command)
    if name == "all":
        click.option("--stop-after", type=click.Choice(list(_EARLY_STAGES)), help="Go no further.")(command)
    return command


everything = _command("all", "Go from examples or logs to an evaluated, packaged GGUF.", stage="package")
dataset = _command("dataset", "Validate, de-duplicate and split the examples.")
shrink = _command("shrink", "Cut the base model to the recipe's layers and vocabulary.")
sft = _command("sft", "Tune the network on the labels and rationales.")
dpo = _command("dpo", "Tune it on corrections and its own mistakes.")
linear = _command("linear", "Fit the linear tier.")
quantize = _command("quantize", "Write the GGUF and calibrate it.")
adapt = _command("adapt", "Retrain a finished GGUF on your labels, and keep its other answers.")
evaluate = _command("evaluate", "Score the GGUF on the holdout; fail below the thresholds.")
package = _command("package", "Write the GGUF, its card, checksums and a wheel.")
