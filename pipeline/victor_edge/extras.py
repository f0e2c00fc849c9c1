"""What to tell a user who lacks an optional dependency."""


def missing_extra(error: ModuleNotFoundError, extra: str) -> str:
    """The project is not on PyPI, so a command that asks an index for its name could fetch a stranger's package."""
    return (
        f"{error.name} is not installed; it comes with victor-edge-model[{extra}]. "
        f"In the project's clone, run `pip install '.[{extra}]'`"
    )
