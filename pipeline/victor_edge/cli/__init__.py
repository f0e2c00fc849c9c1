"""The `victor-edge` command. Each module here parses arguments and calls the library."""

from importlib import import_module
from typing import Any

import click

from victor_edge.files import InputError

# Command: the module that defines it, imported only when needed so that `decide` starts fast.
_COMMANDS = {
    "decide": "decide",
    "ask": "decide",
    **dict.fromkeys(
        ["all", "dataset", "shrink", "sft", "dpo", "linear", "quantize", "adapt", "evaluate", "package"], "pipeline"
    ),
    **{name: name for name in ["collect", "distill", "review", "audit", "tools", "retriever"]},
    **{name: name for name in ["publish", "budget", "serve", "doctor"]},
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            return None
        defined = vars(import_module(f"victor_edge.cli.{_COMMANDS[name]}")).values()
        return next(command for command in defined if isinstance(command, click.Command) and command.name == name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands)
@click.version_option(package_name="victor-edge-model")
def main() -> None:
    """An AI agent's small decisions, made on a CPU in milliseconds."""
