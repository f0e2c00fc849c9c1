"""The tool filter. Its choice is written on each response, so it holds however the history is stored or trimmed."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import RunContext, Tool, ToolDefinition
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    RetryPromptPart,
    SystemPromptPart,
    ToolCallPart,
    ToolReturnPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.toolsets import FunctionToolset, ToolsetTool, WrapperToolset

from victor_edge import EdgeModelProvider
from victor_edge.hosts.dispatch import FIXED, direct_call, first_request, fixed_answer
from victor_edge.runtime.tools import CALL_TOOL, choose_hidden, fixed_tools

_NOTE = "victor_edge"
"""The key of what we write in the metadata of a response, and of our tools."""


@dataclass
class WithFixedTools(WrapperToolset[Any]):
    """Adds the two fixed tools, unless the agent has no others or their names are taken."""

    edge: EdgeModelProvider

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await super().get_tools(ctx)
        if not tools or tools.keys() & FIXED:
            return tools
        fixed = [
            Tool.from_schema(dict, tool.name, "", {"type": "object"}, metadata={_NOTE: True})
            for tool in fixed_tools([])
        ]
        return tools | await FunctionToolset(fixed).get_tools(ctx)

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if not is_ours(tool.tool_def):
            return await super().call_tool(name, tool_args, ctx, tool)
        return await asyncio.to_thread(fixed_answer, self.edge, _callable(ctx), name, tool_args)


def is_ours(tool: ToolDefinition) -> bool:
    return _NOTE in (tool.metadata or {})


def _callable(ctx: RunContext[Any]) -> dict[str, ToolDefinition]:
    tools = (ctx.tools[name] for name in sorted(ctx.available_tool_names))
    return {tool.name: tool for tool in tools if tool.kind != "output" and not is_ours(tool)}


def hidden_names(edge: EdgeModelProvider, history: list[ModelMessage], request: ModelRequestContext) -> list[str]:
    """As the last response notes it, or else chosen for the first request."""
    parameters = request.model_request_parameters
    tools = [tool for tool in parameters.function_tools if not is_ours(tool)]
    notes = ((message.metadata or {}).get(_NOTE) for message in reversed(history) if isinstance(message, ModelResponse))
    note = next(filter(None, notes), None)
    if note:
        shown = note["shown"]
        return (
            [] if shown is None else [tool.name for tool in tools if tool.name not in shown and not tool.defer_loading]
        )
    prompts = [part.content for message in history[:1] for part in message.parts if isinstance(part, SystemPromptPart)]
    instructions = [part.content for part in parameters.instruction_parts or ()]
    return choose_hidden(edge, tools, first_request(history), "\n".join(prompts + instructions)).hidden


def narrow(request: ModelRequestContext, hidden: list[str]) -> ModelRequestContext:
    """The request as the provider gets it."""
    parameters = request.model_request_parameters
    choice = (request.model_settings or {}).get("tool_choice")
    forced = choice if isinstance(choice, list) else getattr(choice, "function_tools", ())
    hidden = [name for name in hidden if name not in forced]
    tools = [tool for tool in parameters.function_tools if tool.name not in hidden and not is_ours(tool)]
    if hidden:
        tools += [
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool.parameters or {},
                strict=False,
                metadata={_NOTE: True},
            )
            for tool in fixed_tools(hidden)
        ]
        request = replace(request, messages=[_as_sent(message, hidden) for message in request.messages])
    return replace(request, model_request_parameters=replace(parameters, function_tools=tools))


def _as_sent(message: Any, hidden: list[str]) -> Any:
    return replace(message, parts=[_part_as_sent(part, hidden) for part in message.parts])


def _part_as_sent(part: Any, hidden: list[str]) -> Any:
    if not isinstance(part, ToolCallPart | ToolReturnPart | RetryPromptPart) or part.tool_name not in hidden:
        return part
    if isinstance(part, ToolCallPart):
        return replace(part, tool_name=CALL_TOOL, args={"name": part.tool_name, "arguments": part.args_as_dict()})
    return replace(part, tool_name=CALL_TOOL)


def widen(response: ModelResponse, ctx: RunContext[Any], sent: list[ToolDefinition]) -> ModelResponse:
    """The response with direct calls, and a note of the tools that were shown."""
    is_filtered, names = any(map(is_ours, sent)), _callable(ctx)
    parts = [_as_direct(part, names) for part in response.parts] if is_filtered else response.parts
    note = {"shown": [tool.name for tool in sent] if is_filtered else None}
    return replace(response, parts=parts, metadata=(response.metadata or {}) | {_NOTE: note})


def _as_direct(part: Any, names: Collection[str]) -> Any:
    direct = direct_call(part.tool_name, part.args, names) if part.part_kind == "tool-call" else None
    return replace(part, tool_name=direct[0], args=direct[1]) if direct else part
