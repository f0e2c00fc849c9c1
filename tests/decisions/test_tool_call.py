import json
import random
import socket
from collections import Counter

import pytest

from victor_edge import EdgeModelProvider, EdgeSettings
from victor_edge.decisions.tool_call import ProposedCall, check_call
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


def check(arguments, schema):
    return validate({"name": "t", "arguments": arguments}, [{"name": "t", "parameters": schema}])


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "number", "multipleOf": 0.01}, 19.99, 19.995),
        ({"type": "number"}, 1e300, float("nan")),
        ({}, [1.5], [float("inf")]),
        ({"type": "array", "nullable": True, "items": {"type": "string", "nullable": True}}, ["a", None], [1]),
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"type": "ARRAY", "items": {"type": "INTEGER"}, "minItems": "1", "enum": None}, [1], []),
        ({"type": "string", "x-nullable": True}, None, 1),
        ({"type": "INTEGER", "format": "enum", "enum": ["101", "201"]}, 101, 102),
        ({"items": {"ref": "#/properties/x/defs/n"}, "defs": {"n": {"type": "number"}}}, [1], ["x"]),
        ({"any_of": [{"type": "STRING"}, {"type": "BOOLEAN"}]}, "a", 1),
        ({"items": [{"type": "number"}, {"type": "number"}], "additionalItems": False}, [1, 2], [1, "x"]),
        ({"items": [{"type": "number"}], "additionalItems": False}, [1], [1, 2]),
        ({"items": [{"type": "number"}, {"$ref": "#/properties/x/items/0"}]}, [1, 2], [1, "x"]),
        ({"type": "float", "minimum": 0, "exclusiveMinimum": True, "required": True}, 0.5, 0),
        ({"dependencies": {"card": ["cvc"]}}, {"card": 1, "cvc": 2}, {"card": 1}),
        ({"patternProperties": {"^x-": {"type": "string"}}, "additionalProperties": False}, {"x-a": ""}, {"y": ""}),
        ({"allOf": [{"properties": {"a": {}}}], "unevaluatedProperties": False}, {"a": 1}, {"b": 1}),
    ],
)
def test_schemas_are_read_as_their_writers_mean_them(schema, good, bad):
    results = [check({"x": value}, {"type": "OBJECT", "properties": {"x": schema}}) for value in (good, bad)]
    assert [(result.output.valid, result.confidence) for result in results] == [(True, 1), (False, 1)]


@pytest.mark.parametrize("arguments", ["null", "", " ", None, "{}"])
def test_no_arguments_may_be_written_in_any_way(arguments):
    assert check(arguments, {"properties": {}}).output.valid
    assert not check(arguments, SCHEMA).output.valid


def test_custom_namespaced_and_built_in_tools_are_checked_as_far_as_they_can_be():
    tools = [
        {"type": "web_search"},
        {"type": "custom", "name": "patch"},
        {"type": "namespace", "name": "files", "tools": [{"type": "function", "name": "read", "parameters": SCHEMA}]},
        {"type": "namespace", "name": "mail", "tools": [{"type": "function", "name": "read"}]},
    ]
    calls = [
        ({"type": "custom_tool_call", "name": "patch", "input": "*** Begin Patch"}, True),
        ({"type": "custom", "custom": {"name": "patch", "input": "not JSON"}}, True),
        ({"name": "web_search", "input": {"query": "q"}}, True),
        ({"name": "read", "namespace": "mail", "arguments": "{}"}, True),
        ({"name": "read", "namespace": "files", "arguments": "{}"}, False),
        ({"name": "read", "namespace": "chat", "arguments": "{}"}, False),
        ({"toolUse": {"name": "files.read", "input": {"path": "a"}}}, True),
        ({"functionCall": {"name": "files.read", "args": {"path": 1}}}, False),
        ({"method": "tools/call", "params": {"name": "invented"}}, False),
    ]
    results = [validate(call, tools) for call, _ in calls]
    assert [(r.output.valid, r.confidence) for r in results] == [(valid, 1) for _, valid in calls]
    assert validate({"name": "invented"}, [*tools, {"type": "mcp", "server_label": "wiki"}]).unsure


@pytest.mark.parametrize("draft", [{}, {"$schema": "http://json-schema.org/draft-07/schema#"}])
def test_a_deep_recursive_union_is_decided(draft):
    union = {"anyOf": [{"$ref": f"#/$defs/{kind}"} for kind in "abc"]}
    kinds = {kind: draft | {"properties": {"child": union, "kind": {"const": kind}}} for kind in "abc"}
    kinds["c"]["properties"]["size"] = {"type": "integer"}
    schema = draft | {"$defs": kinds, "properties": {"child": union}}

    def nested(size):
        node = {"kind": "c", "size": size}
        for _ in range(20):
            node = {"child": node, "kind": "c"}
        return {"child": node["child"]}

    assert (check(nested(1), schema).output.valid, check(nested(1), schema).confidence) == (True, 1)
    assert check(nested("1"), schema).output.corrections == [
        f"""argument '{"child." * 20}size' must be of type integer, not "1"; use 1"""
    ]


@pytest.mark.parametrize(
    "schema",
    [
        {"patternProperties": {"^([a-z0-9]+[-_]?)+$": {}, "^(a|aa)+$": {}}, "additionalProperties": False},
        {"patternProperties": {"^([a-z0-9]+[-_]?)+$": {}}, "unevaluatedProperties": False},
        {"propertyNames": {"pattern": "((a{9999}){9999}){9999}"}},
        {"$ref": "#"},
    ],
)
def test_a_schema_that_would_never_end_refuses_or_falls_back(schema):
    result = check({"a" * 60 + "!": 1}, schema)
    assert not result.output.valid or (result.confidence == 0 and result.error)


def test_the_deadline_ends_a_long_check():
    tool = {"name": "t", "parameters": {"properties": {"x": {"items": {"anyOf": [{"const": n} for n in range(999)]}}}}}
    proposed = ProposedCall(tool_call={"name": "t", "arguments": {"x": [998] * 100_000}}, available_tools=[tool])
    with pytest.raises(TimeoutError):
        check_call(proposed, deadline=0)


@pytest.mark.parametrize("schema", [{"type": "text"}, {"$ref": "#/nowhere"}, {"pattern": "("}, {"minLength": "a"}])
def test_a_schema_that_cannot_be_applied_falls_back_without_quoting_the_arguments(schema, caplog):
    result = check({"password": "hunter2"}, {"properties": {"password": schema}})
    assert result.confidence == 0 and "cannot be applied" in result.error
    assert "hunter2" not in result.error + caplog.text + str(EDGE.warnings)


@pytest.mark.parametrize("schema", [{"type": {"type": "string"}}, {"properties": [], "required": ["type"]}])
def test_a_loosely_written_list_of_arguments_is_checked(schema):
    results = [check(arguments, schema) for arguments in ({"type": "a"}, {"kind": "a"})]
    assert [(result.output.valid, result.confidence) for result in results] == [(True, 1), (False, 1)]


@pytest.mark.parametrize(
    ("name", "arguments"), [("tool_name", "tool_input"), ("toolName", "input"), ("name", "params")]
)
def test_a_call_is_read_as_hooks_and_frameworks_spell_it(name, arguments):
    result = validate({name: "read", arguments: {"path": "a.py"}})
    assert (result.output.valid, result.confidence) == (True, 1)
