import json
import random
import socket
from collections import Counter

import pytest

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.files.lines import read_objects

EDGE = EdgeModelProvider(EdgeSettings(provider="disabled"))
SCHEMA = {
    "type": "object",
    "properties": {
        "path": {"type": "string"},
        "limit": {"anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}]},
        "mode": {"enum": ["text", "binary"]},
        "ranges": {"type": "array", "items": {"$ref": "#/$defs/range"}},
    },
    "required": ["path"],
    "$defs": {"range": {"type": "object", "properties": {"start": {"type": "integer"}}, "required": ["start"]}},
}


def validate(call, tools=({"name": "read", "input_schema": SCHEMA},)):
    return EDGE.classify_sync("TOOL_CALL_VALIDATION", {"tool_call": call, "available_tools": list(tools)})


@pytest.mark.parametrize(
    "call",
    [
        {"name": "read", "arguments": {"path": "a", "limit": None, "ranges": [{"start": 1}]}},
        {"type": "function", "function": {"name": "read", "arguments": '{"path": "a"}'}},
        {"type": "tool_use", "name": "read", "input": {"path": "a"}},
        {"name": "read", "args": {"path": "a"}},
    ],
)
def test_a_right_call_passes_in_every_dialect(call):
    result = validate(call)
    assert (result.output.valid, result.output.corrections, result.unsure) == (True, [], False)


@pytest.mark.parametrize(
    ("arguments", "correction"),
    [
        ({}, "missing required argument 'path'"),
        ({"path": "a", "limt": 1}, "unknown argument 'limt'; did you mean 'limit'?"),
        ({"path": "a", "limit": "5"}, """argument 'limit' must be of type integer, not "5"; use 5"""),
        ({"path": "a", "limit": 0}, "argument 'limit': 0 is less than the minimum of 1"),
        ({"path": "a", "mode": "Text"}, "argument 'mode': unknown value 'Text'; did you mean 'text'?"),
        ({"path": "a", "ranges": [{}]}, "missing required argument 'ranges.0.start'"),
        ("[1]", "the arguments must be a JSON object"),
    ],
)
def test_a_correction_says_how_to_mend_the_call(arguments, correction):
    answer = validate({"name": "read", "arguments": arguments}).output
    assert (answer.valid, answer.corrections) == (False, [correction])


def test_a_bare_name_takes_any_argument_and_an_empty_schema_none():
    call = {"name": "now", "arguments": {"zone": "UTC"}}
    assert validate(call, ["now"]).output.valid
    assert not validate(call, [{"name": "now", "parameters": {"type": "object", "properties": {}}}]).output.valid


@pytest.mark.parametrize("key", ["$ref", "$dynamicRef", "$schema"])
def test_a_schema_reaches_neither_the_network_nor_the_disk(tmp_path, key):
    (refusing := tmp_path / "schema.json").write_text('{"not": {}}')
    with socket.create_server(("127.0.0.1", 0)) as server:
        for address in (f"http://127.0.0.1:{server.getsockname()[1]}/schema.json", refusing.as_uri(), str(refusing)):
            tool = {"name": "read", "parameters": {"properties": {"path": {key: address}}}}
            result = validate({"name": "read", "arguments": {"path": "a"}}, [tool])
            assert result.output.valid and result.unsure == (key != "$schema")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def corruptions(call, schema, chance):
    """Each kind of fault that the call allows: its name, the faulty call, and what a correction must say."""
    name, arguments, declared = call["name"], call["arguments"], schema.get("properties", {})

    def changed(key, value):
        return {"name": name, "arguments": arguments | {key: value}}

    def without(key):
        return {other: value for other, value in arguments.items() if other != key}

    yield "tool", call | {"name": f"{name}x"}, f"{name}x"
    yield "json", call | {"arguments": json.dumps(arguments)[:-1]}, "not valid JSON"
    yield "invented", changed("made_up", 1), "made_up"
    if required := schema.get("required"):
        yield "missing", call | {"arguments": without(key := chance.choice(required))}, key
    if arguments:
        key = chance.choice(list(arguments))
        yield "misspelt", call | {"arguments": without(key) | {f"{key}x": arguments[key]}}, f"did you mean {key!r}"
    if typed := [key for key in arguments if "type" in declared[key]]:
        key = chance.choice(typed)
        yield "type", changed(key, 7 if declared[key]["type"] == "string" else json.dumps(arguments[key])), key
    if listed := [key for key in arguments if "enum" in declared[key]]:
        yield "enum", changed(key := chance.choice(listed), "none of these"), key
    if lists := [key for key in arguments if declared[key].get("items", {}).get("type") in ("string", "integer")]:
        yield "item", changed(key := chance.choice(lists), [{}]), f"{key}.0"


def test_real_calls_pass_and_each_corruption_is_named(shared):
    chance, kinds = random.Random(0), Counter()
    for _, line in read_objects(shared / "tools" / "bfcl-calls.jsonl"):
        call, tools = line["tool_call"], line["available_tools"]
        result = validate(call, tools)
        assert (result.output.corrections, result.unsure) == ([], False), call
        schema = next(tool["function"]["parameters"] for tool in tools if tool["function"]["name"] == call["name"])
        for kind, faulty, named in corruptions(call, schema, chance):
            answer = validate(faulty, tools).output
            assert not answer.valid and any(named in correction for correction in answer.corrections), (kind, answer)
            kinds[kind] += 1
    assert len(kinds) == 8


def test_a_pattern_that_would_backtrack_for_ever_and_a_long_unique_list_are_checked_or_given_up():
    properties = {"slug": {"pattern": "^([a-z]+-?)*$"}, "rows": {"uniqueItems": True}}
    tools = [{"name": "save", "parameters": {"properties": properties}}]
    rows = [{"n": n} for n in range(20_000)]
    slow, repeated = (
        EDGE.classify_sync(
            "TOOL_CALL_VALIDATION", {"tool_call": {"name": "save", "arguments": x}, "available_tools": tools}
        )
        for x in ({"slug": "a" * 200 + "!"}, {"rows": [*rows, rows[0]]})
    )
    assert slow.unsure or not slow.output.valid
    assert repeated.output.corrections == ["argument 'rows': has items that are not unique"]
