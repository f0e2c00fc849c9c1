"""JSON Schema as tools really write it, applied within a deadline.

The validator is pure Python on purpose. A native one cannot be interrupted, and holds the GIL while it runs.
"""

import json
import math
import re
import time
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import islice
from typing import Any

import regex
from jsonschema import Draft7Validator, Draft201909Validator, Draft202012Validator, ValidationError
from jsonschema.validators import create
from referencing import Registry

MOST_ERRORS = 10

_PATTERN_SECONDS = 0.05
_LARGEST_PATTERN = 100_000
_MOST_UNEVALUATED = 1000
_PYTHON_TYPES = {"dict": "object", "list": "array", "tuple": "array", "float": "number", "int": "integer"}
_PYTHON_TYPES |= {"str": "string", "bool": "boolean"}
_SIZES = {f"{end}{what}" for end in ("min", "max") for what in ("Items", "Length", "Properties")}
_SPELLINGS = {re.sub("([A-Z])", r"_\1", key).lower(): key for key in (*_SIZES, "anyOf")} | {"ref": "$ref"}
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}
_STOCK = {**Draft7Validator.VALIDATORS, **Draft201909Validator.VALIDATORS, **Draft202012Validator.VALIDATORS}

Errors = Iterator[ValidationError]


@dataclass
class _Check:
    """What the keywords share while one value is checked."""

    deadline: float
    has_key_patterns: bool
    errors_by_reference: dict[tuple[str, int], list[ValidationError]] = field(default_factory=dict)


_CHECK: ContextVar[_Check] = ContextVar("check")


def first_errors(schema: dict[str, Any], value: Any, deadline: float) -> list[ValidationError]:
    """Raises TimeoutError when `time.monotonic()` passes the deadline, and other errors for a faulty schema."""
    text = json.dumps(schema, default=str)
    token = _CHECK.set(_Check(deadline, has_key_patterns='"patternProperties"' in text))
    try:
        # An empty registry resolves a `$ref` within the schema alone, never on the network or the disk.
        validator = _Validator(json.loads(text, object_hook=_without_draft), registry=Registry())
        return list(islice(validator.iter_errors(value), MOST_ERRORS))
    finally:
        _CHECK.reset(token)


def _without_draft(node: dict[str, Any]) -> dict[str, Any]:
    """Where a draft is named, the library would switch to its own validator, which has no deadline."""
    if isinstance(node.get("$schema"), str):
        del node["$schema"]
    if str(node.get("$id", "")).startswith("#"):  # Older drafts' way to label a place.
        node["$anchor"] = node.pop("$id")[1:]
    return node


def _seconds_left() -> float:
    seconds = _CHECK.get().deadline - time.monotonic()
    if seconds <= 0:
        raise TimeoutError
    return seconds


def _keywords(schema: Any) -> Any:
    """A schema's keywords, with OpenAPI's, Gemini's and older drafts' spellings read as today's.

    The library calls this for every subschema that it visits, so the deadline is kept here.
    """
    _seconds_left()
    if schema.get("nullable", schema.get("x-nullable")) is True:
        return [("anyOf", [schema | {"nullable": False}, {"type": "null"}])]
    keywords = {_SPELLINGS.get(key, key): value for key, value in schema.items() if value is not None or key == "const"}
    for key in _SIZES & keywords.keys():
        keywords[key] = int(keywords[key])  # Gemini writes these as text.
    for exclusive, inclusive in _BOUNDS.items():
        if isinstance(keywords.get(exclusive), bool) and keywords.pop(exclusive) and inclusive in keywords:
            keywords[exclusive] = keywords.pop(inclusive)
    if isinstance(keywords.get("items"), list):
        keywords["prefixItems"] = keywords.pop("items")
    if isinstance(keywords.get("required"), bool):
        del keywords["required"]
    types = _json_types(keywords.pop("type", []))
    if types == ["integer"] and "enum" in keywords:
        keywords["enum"] = [int(value) if isinstance(value, str) else value for value in keywords["enum"]]  # Gemini
    return [("type", types), *keywords.items()] if types else keywords.items()


def _json_types(written: str | list[str]) -> list[str]:
    """Empty where any type will do."""
    names = [str(name).lower() for name in ([written] if isinstance(written, str) else written)]
    types = [_PYTHON_TYPES.get(name, name) for name in names]
    return [] if {"any", "type_unspecified"} & set(types) else types


def _reference(validator: Any, reference: str, value: Any, schema: Any) -> Errors:
    """Checks each value once against each definition. A recursive union would otherwise take exponential time."""
    known, key = _CHECK.get().errors_by_reference, (reference, id(value))
    if key not in known:
        known[key] = list(islice(_STOCK["$ref"](validator, reference, value, schema), MOST_ERRORS))
    # The library adds to an error's path as it hands it up, so each caller gets copies.
    yield from (ValidationError.create_from(error) for error in known[key])


def _matches(pattern: str, text: str) -> bool:
    # Compiling has no timeout, and writes out every counted repeat.
    group_repeats = math.prod(max(int(count), 1) for count in re.findall(r"\)\{(\d+)", pattern))
    atom_repeats = sum(map(int, re.findall(r"[^)]\{(\d+)", pattern)))
    if group_repeats * max(atom_repeats, 1) + 10 * len(pattern) > _LARGEST_PATTERN:
        raise TimeoutError
    return bool(regex.search(pattern, text, timeout=min(_seconds_left(), _PATTERN_SECONDS), concurrent=True))


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, schemas: dict[str, Any], value: Any, schema: Any) -> Errors:
    for pattern, inner in schemas.items() if isinstance(value, dict) else ():
        for key in value:
            if _matches(pattern, key):
                yield from validator.descend(value[key], inner, path=key, schema_path=pattern)


def _additional_properties(validator: Any, allowed: Any, value: Any, schema: Any) -> Errors:
    """One error for each unknown key, which is the error's message."""
    declared, patterns = schema.get("properties") or {}, schema.get("patternProperties") or {}
    for key in value if isinstance(value, dict) else ():
        if key in declared or any(_matches(pattern, key) for pattern in patterns):
            continue
        if allowed is False:
            yield ValidationError(key)
        else:
            yield from validator.descend(value[key], allowed, path=key)


def _unevaluated(keyword: str) -> Any:
    """The library's check, where it is sure to end: it is quadratic, and matches keys without a timeout."""

    def check(validator: Any, allowed: Any, value: Any, schema: Any) -> Errors:
        if isinstance(value, dict | list) and (len(value) > _MOST_UNEVALUATED or _CHECK.get().has_key_patterns):
            raise TimeoutError
        yield from _STOCK[keyword](validator, allowed, value, schema)

    return check


def _unique_items(validator: Any, wanted: bool, value: Any, schema: Any) -> Errors:
    """The library compares every pair."""
    if not wanted or not isinstance(value, list):
        return
    seen = set()
    for item in value:
        _seconds_left()
        seen.add(json.dumps(item, sort_keys=True, default=str))
    if len(seen) < len(value):
        yield ValidationError("has items that are not unique")


def _multiple_of(validator: Any, step: float, value: Any, schema: Any) -> Errors:
    """In decimal, as the numbers were written: in binary, 19.99 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


_Validator: Any = create(
    meta_schema=Draft201909Validator.META_SCHEMA,  # The last draft in which a `$ref` can point into a tuple.
    applicable_validators=_keywords,
    validators=_STOCK
    | {
        "$ref": _reference,
        "additionalProperties": _additional_properties,
        "multipleOf": _multiple_of,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "unevaluatedItems": _unevaluated("unevaluatedItems"),
        "unevaluatedProperties": _unevaluated("unevaluatedProperties"),
        "uniqueItems": _unique_items,
    },
)
