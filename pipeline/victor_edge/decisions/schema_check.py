"""Checking a tool call's arguments against its JSON Schema, and saying how to mend them."""

import json
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from victor_edge.decisions.catalog import Tool
from victor_edge.decisions.names import nearest, unknown
from victor_edge.decisions.schema_validator import MOST_ERRORS, first_errors
from victor_edge.decisions.text import ends

_LEAST_SECONDS = 0.02
"""An ordinary call takes well under a millisecond, so it is checked even if the deadline has just passed."""
_MOST_NAMES_COMPARED = 500
_OPEN_ENDED = {"additionalProperties", "patternProperties", "unevaluatedProperties", "dependentSchemas", "dependencies"}
_OPEN_ENDED |= {"allOf", "anyOf", "oneOf", "if", "$ref"}


def corrections(tool: Tool, arguments: Any, deadline: float) -> list[str]:
    """What is wrong with the arguments. If it cannot tell, raises TimeoutError or ValueError without quoting them."""
    deadline = max(deadline, time.monotonic() + _LEAST_SECONDS)
    try:
        arguments = _parsed(arguments)
    except ValueError as error:
        return [f"the arguments are not valid JSON: {error}"]
    if not isinstance(arguments, dict):
        return ["the arguments must be a JSON object"]
    try:
        errors = first_errors(_closed(tool.parameters or {}), arguments, deadline)
        messages = (message for error in errors for message in _mend(error, ()))
        return list(dict.fromkeys(islice(messages, MOST_ERRORS)))
    except TimeoutError:
        raise TimeoutError(f"the schema of {tool.name!r} could not be applied in time") from None
    except Exception as error:
        # The library's own messages quote the arguments, which may hold a password.
        raise ValueError(f"the schema of {tool.name!r} cannot be applied ({type(error).__name__.strip('_')})") from None


def _parsed(arguments: Any) -> Any:
    """The arguments as plain JSON values. No text and `null` mean that there are none. Raises ValueError."""
    if isinstance(arguments, str):
        arguments = json.loads(arguments.strip() or "null")
    try:
        return {} if arguments is None else json.loads(json.dumps(arguments, allow_nan=False, default=str))
    except ValueError:
        raise ValueError("NaN and Infinity are not numbers in JSON") from None


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    """JSON Schema allows undeclared arguments unless told otherwise; the function behind a tool does not."""
    keywords = {key for key, value in schema.items() if value is not None}
    if schema and not keywords & {"properties", *_OPEN_ENDED} and all(isinstance(x, dict) for x in schema.values()):
        return {"properties": schema, "additionalProperties": False}  # Only the arguments were listed.
    if "properties" not in keywords or keywords & _OPEN_ENDED:
        return schema
    required = schema["required"] if isinstance(schema.get("required"), list) else []
    declared = dict.fromkeys(required, True) | (schema["properties"] or {})
    return schema | {"properties": declared, "additionalProperties": False}


def _mend(error: ValidationError, above: tuple[str | int, ...]) -> Iterator[str]:
    """The corrections for one error, whose path starts at `above`."""
    place = (*above, *error.relative_path)
    path = ".".join(map(str, place))
    inside = f"{path}." if path else ""
    given: Any = error.instance
    wanted: Any = error.validator_value
    if error.validator == "required":
        yield from (f"missing required argument {inside + name!r}" for name in wanted if name not in given)
    elif error.validator == "additionalProperties":
        schema: Any = error.schema
        unused = [name for name in schema.get("properties") or () if name not in given]
        guess = nearest(error.message, unused[:_MOST_NAMES_COMPARED])
        advice = f"did you mean {guess!r}?" if guess else "remove it"
        yield f"unknown argument {ends(inside + error.message, 100, 100)!r}; {advice}"
    elif meant := _in_the_meant_branch(error):
        yield from (message for inner in meant for message in _mend(inner, place))
    elif error.validator == "enum":
        yield f"argument {path!r}: {unknown('value', given, map(str, wanted[:_MOST_NAMES_COMPARED]))}"
    elif error.validator == "type":
        fits = Draft202012Validator({"type": wanted}).is_valid
        hint = next((f"; use {_shown(value)}" for value in _coercions(given) if fits(value)), "")
        yield f"argument {path!r} must be of type {' or '.join(wanted)}, not {_shown(given)}{hint}"
    else:
        yield f"argument {path!r}: {ends(error.message, 100, 100)}" if path else ends(error.message, 100, 100)


def _in_the_meant_branch(error: ValidationError) -> list[ValidationError]:
    """The errors of the one branch of a union that is neither null nor tagged as another kind, if there is just one."""
    branches: dict[object, list[ValidationError]] = {}
    for inner in error.context or ():
        branches.setdefault(inner.relative_schema_path[0] if inner.relative_schema_path else None, []).append(inner)
    meant = [errors for errors in branches.values() if not any(map(_wants_null, errors))]
    if len(meant) > 1:
        meant = [errors for errors in meant if not any(map(_wants_another_tag, errors))]
    return meant[0] if len(meant) == 1 else []


def _wants_null(error: ValidationError) -> bool:
    return error.validator == "type" and error.validator_value == ["null"] and not error.relative_path


def _wants_another_tag(error: ValidationError) -> bool:
    return error.validator == "const" and len(error.relative_path) == 1


def _coercions(value: Any) -> Iterator[Any]:
    """What a value of the wrong type may have been meant as."""
    if isinstance(value, str):
        for spelling in (value, value.lower()):
            try:
                yield json.loads(spelling)
            except ValueError:
                continue
    elif isinstance(value, list) and len(value) == 1:
        yield value[0]
    if value is not None:
        yield [value]
        yield json.dumps(value)


def _shown(value: Any) -> str:
    return ends(json.dumps(value, ensure_ascii=False), 60, 20)
