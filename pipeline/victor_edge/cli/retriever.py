"""The command that trains the tool retriever."""

from pathlib import Path

import click

from victor_edge.extras import missing_extra
from victor_edge.files import InputError


@click.command()
@click.argument("recipe", type=Path, default=Path("configs/retriever.yaml"))
@click.option("--out", type=Path, default=Path("runs/retriever"), show_default=True, help="The folder to write.")
def retriever(recipe: Path, out: Path) -> None:
    """Train the model that ranks tools, as a YAML RECIPE says.  [default: configs/retriever.yaml]"""
    try:
        from victor_edge.stages.retriever import RetrieverRecipe, train_retriever
    except ModuleNotFoundError as error:
        raise InputError(missing_extra(error, "train")) from None
    click.echo(train_retriever(RetrieverRecipe.read(recipe), out))
