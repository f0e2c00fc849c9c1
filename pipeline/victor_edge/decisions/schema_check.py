"""Checking a tool call against its JSON Schema, and saying how to mend it."""

import json
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError
from jsonschema.validators import extend, validator_for
from referencing import Registry

from victor_edge.decisions.catalog import Tool
from victor_edge.decisions.names import nearest, unknown
from victor_edge.decisions.text import ends

_MOST = 10
_PATTERN_SECONDS = 0.05


def corrections(name: str, arguments: Any, tools: list[Tool]) -> list[str]:
    tool = next((tool for tool in tools if tool.name == name), None)
    if tool is None:
        return [unknown("tool", name, (tool.name for tool in tools))]
    try:
        arguments = json.loads(arguments or "{}") if isinstance(arguments, str | None) else arguments
    except ValueError as error:
        return [f"the arguments are not valid JSON: {error}"]
    if not isinstance(arguments, dict):
        return ["the arguments must be a JSON object"]
    schema = _closed(tool.parameters or {})
    # An empty registry resolves a `$ref` within the schema alone, never on the network or the disk.
    validator = _bounded(validator_for(schema, Draft202012Validator))(schema, registry=Registry())
    found = (message for error in islice(validator.iter_errors(arguments), _MOST) for message in _mend(error))
    return list(dict.fromkeys(islice(found, _MOST)))


@cache
def _bounded(dialect: Any) -> Any:
    """The library's own checks of these two take exponential and quadratic time on arguments that a model may write."""

    def pattern(validator: Any, wanted: str, given: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(given, str) and not regex.search(wanted, given, timeout=_PATTERN_SECONDS):
            yield ValidationError(f"{_shown(given)} does not match {wanted!r}")

    def unique(validator: Any, wanted: bool, given: Any, schema: Any) -> Iterator[ValidationError]:
        if wanted and isinstance(given, list) and len({json.dumps(x, sort_keys=True) for x in given}) < len(given):
            yield ValidationError("has items that are not unique")

    return extend(dialect, {"pattern": pattern, "uniqueItems": unique})


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    """JSON Schema allows undeclared arguments unless told otherwise; the function behind a tool does not."""
    open_ended = {"additionalProperties", "patternProperties", "unevaluatedProperties", "allOf", "anyOf", "oneOf", "if"}
    listed = "properties" in schema and not schema.keys() & {*open_ended, "$ref", "dependentSchemas"}
    return schema | {"additionalProperties": False} if listed else schema


def _mend(error: ValidationError) -> Iterator[str]:
    path = ".".join(map(str, error.absolute_path))
    inside = f"{path}." if path else ""
    given: Any = error.instance
    wanted: Any = error.validator_value
    schema = error.schema if isinstance(error.schema, dict) else {}
    if error.validator == "required":
        yield from (f"missing required argument {inside + name!r}" for name in wanted if name not in given)
    elif error.validator == "additionalProperties" and "patternProperties" not in schema:
        declared = schema.get("properties", {})
        for name in (name for name in given if name not in declared):
            guess = nearest(name, declared.keys() - given.keys())
            yield f"unknown argument {inside + name!r}; " + (f"did you mean {guess!r}?" if guess else "remove it")
    elif meant := _in_the_meant_branch(error):
        yield from (message for inner in meant for message in _mend(inner))
    elif error.validator == "enum":
        yield f"argument {path!r}: {unknown('value', given, map(str, wanted))}"
    elif error.validator == "type":
        fits = Draft202012Validator({"type": wanted}).is_valid
        hint = next((f"; use {_shown(value)}" for value in _coercions(given) if fits(value)), "")
        kinds = " or ".join(wanted) if isinstance(wanted, list) else wanted
        yield f"argument {path!r} must be of type {kinds}, not {_shown(given)}{hint}"
    else:
        yield f"argument {path!r}: {ends(error.message, 100, 100)}" if path else ends(error.message, 100, 100)


def _in_the_meant_branch(error: ValidationError) -> list[ValidationError]:
    """An optional argument is often declared as `anyOf` its type and null. The type's errors say what is wrong."""
    inner = [e for e in error.context or () if (e.validator, e.validator_value) != ("type", "null") or e.relative_path]
    return inner if len({e.relative_schema_path[0] for e in inner if e.relative_schema_path}) == 1 else []


def _coercions(value: Any) -> Iterator[Any]:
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
        yield json.dumps(value, default=str)


def _shown(value: Any) -> str:
    return ends(json.dumps(value, ensure_ascii=False, default=str), 60, 20)
