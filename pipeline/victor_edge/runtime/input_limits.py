"""How large a context may be. Rendering and rules run outside the deadline, so their input must be bounded."""

from typing import Any

from victor_edge.decisions.base import Context

MAX_CHARACTERS = 16_000_000
MAX_VALUES = 500_000
MAX_DEPTH = 100


def check_size(context: Context) -> None:
    """Raises ValueError as soon as a limit is passed, so that even a context that contains itself is refused."""
    characters, room = 0, MAX_VALUES
    level: list[Any] = [context]
    for _ in range(MAX_DEPTH):
        below: list[Any] = []
        for value in level:
            if isinstance(value, str):
                characters += len(value)
            elif isinstance(value, dict):
                below += value.values()
            elif isinstance(value, (list, tuple)):
                below += value
            elif isinstance(value, Context):
                below += vars(value).values()
            if len(below) > room:
                raise ValueError(f"the context holds more than {MAX_VALUES:,} values")
        room -= len(below)
        if characters > MAX_CHARACTERS:
            raise ValueError(f"the context holds more than {MAX_CHARACTERS:,} characters")
        if not below:
            return
        level = below
    raise ValueError(f"the context is nested more than {MAX_DEPTH} levels deep")
