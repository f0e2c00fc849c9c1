import pytest

from victor_edge.decisions.catalog import Tool, name_of, read_tools, tools_in

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
NAMED = {"name": "read", "description": "Reads."}
READ = Tool(**NAMED, parameters=SCHEMA)


@pytest.mark.parametrize(
    "entry",
    [
        {"type": "function", "function": NAMED | {"parameters": SCHEMA}},
        {"type": "function", **NAMED, "parameters": SCHEMA},
        NAMED | {"input_schema": SCHEMA, "cache_control": {"type": "ephemeral"}},
        NAMED | {"type": "custom", "input_schema": SCHEMA},
        NAMED | {"inputSchema": SCHEMA, "annotations": {"readOnlyHint": True}},
        {"functionDeclarations": [NAMED | {"parametersJsonSchema": SCHEMA}]},
        {"function_declarations": [NAMED | {"parameters": SCHEMA}]},
        {"toolSpec": NAMED | {"inputSchema": {"json": SCHEMA}}},
        READ,
    ],
)
def test_every_dialect_gives_the_same_tool(entry):
    assert tools_in(entry) == [READ]
    assert READ.model_dump().keys() == {"name", "description", "parameters"}


def test_built_in_deferred_and_search_tools_are_told_apart_and_survive_a_dump():
    tools = read_tools(
        [
            {"type": "web_search"},
            {"type": "bash_20250124", "name": "bash"},
            {"googleSearch": {}, "functionDeclarations": [{"name": "a"}]},
            {"systemTool": {"name": "nova_grounding"}},
            {"cachePoint": {"type": "default"}},
            {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"},
            {"type": "namespace", "name": "crm", "tools": [{"type": "function", "name": "b", "defer_loading": True}]},
            {"type": "custom", "custom": {"name": "patch"}},
            "tool_search",
        ]
    )
    built_in = ["web_search", "bash", "googleSearch", "nova_grounding", "tool_search_tool_bm25"]
    assert [tool.name for tool in tools if tool.built_in] == built_in
    assert [tool.name for tool in tools if not tool.built_in] == ["a", "b", "patch", "tool_search"]
    assert [(tool.namespace, tool.name) for tool in tools if tool.deferred] == [("crm", "b")]
    assert [tool.name for tool in tools if tool.is_search] == ["tool_search_tool_bm25", "tool_search"]
    assert read_tools(tool.model_dump() for tool in tools) == tools


def read(path: str) -> str:
    """Reads."""


def test_frameworks_tool_objects_are_read():
    import agents
    import mcp.types
    import pydantic_ai
    from langchain_core.tools import tool

    objects = [
        tool(extras={"defer_loading": True})(read),
        agents.function_tool(read),
        pydantic_ai.Tool(read),
        mcp.types.Tool(**NAMED, inputSchema=SCHEMA),
    ]
    tools = read_tools(objects)
    assert {(tool.name, tool.description, tool.arguments) for tool in tools} == {("read", "Reads.", ("path",))}
    assert [tool.deferred for tool in tools] == [True, False, False, False]
    assert {name_of(entry) for entry in [*objects, read]} == {"read"}
    assert tools_in(agents.WebSearchTool())[0].built_in


@pytest.mark.parametrize("entry", [{}, {"description": "No name."}, {"type": "function"}, {"parameters": {}}, 7, None])
def test_what_is_no_tool_is_refused(entry):
    with pytest.raises(ValueError, match="Tool"):
        tools_in(entry)
