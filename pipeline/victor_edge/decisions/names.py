"""Matching names as people type them, and saying what was meant when they miss."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

_LONGEST_NAME = 100


def fold(name: object) -> str:
    """The form in which names are compared: `Task type` and `task_type` are one name."""
    return str(name).strip().lower().replace("-", "_").replace(" ", "_")


def nearest(name: object, known: Iterable[str], likeness: float = 0.6) -> str | None:
    by_fold = {fold(option): option for option in known}
    matches = get_close_matches(fold(name)[:_LONGEST_NAME], by_fold, n=1, cutoff=likeness)
    return by_fold[matches[0]] if matches else None


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    options = list(known)
    guess = nearest(name, options)
    hint = f"did you mean {guess!r}?" if guess else f"expected one of: {', '.join(options[:20])}"
    return f"unknown {what} {str(name)[:_LONGEST_NAME]!r}; {hint}"


def resolve(what: str, name: object, known: Iterable[str]) -> str:
    """The known name that `name` spells. Raises ValueError, naming the nearest one."""
    options = list(known)
    if isinstance(name, str) and name in options:
        return name
    folded = fold(name)
    for option in options:
        if fold(option) == folded:
            return option
    raise ValueError(unknown(what, name, options))


def refuse_misspelt(given: Iterable[str], known: Iterable[str]) -> None:
    """For keys of which unknown ones are ignored: one that is all but an absent known key is a slip, not an extra."""
    present, expected = set(given), set(known)
    for key in sorted(present - expected):
        if meant := nearest(key, expected - present, likeness=0.82):
            raise ValueError(f"no key {meant!r}; is {key!r} misspelt?")


def by_known_keys(given: Any, known: Iterable[str]) -> Any:
    """Settings by their keys' own spelling. An empty value keeps its default, and an unknown key is refused."""
    if not isinstance(given, dict):
        return given
    named = {resolve("key", key, known): value for key, value in given.items()}
    return {key: value for key, value in named.items() if value is not None}


def as_list(given: Any) -> Any:
    """People leave the brackets off a list of one."""
    return [given] if isinstance(given, str) else given


def explain(error: Exception) -> str:
    """An error in one line. Pydantic's own text runs to several and quotes the user's input."""
    if not isinstance(error, ValidationError):
        return str(error)
    problems: dict[object, str] = {}
    for problem in error.errors()[:3]:
        place, message = ".".join(map(str, problem["loc"])), problem["msg"].removeprefix("Value error, ")
        names = tuple(part for part in problem["loc"] if isinstance(part, str))
        # The same fault in each item of a list is told once.
        problems.setdefault((names, message), f"{place}: {message}" if place else message)
    return "; ".join(problems.values())
