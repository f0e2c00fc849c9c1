"""The tool filter. Its choice is written on the messages, so it holds with or without a checkpointer."""

import re
from typing import Any, cast

from langchain.agents.middleware import ModelRequest, ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from victor_edge import EdgeModelProvider
from victor_edge.decisions.catalog import name_of
from victor_edge.hosts.langchain.advisor import Advisor
from victor_edge.hosts.langchain.messages import (
    Messages,
    last_reply,
    note_of,
    noted,
    this_turn,
    user_message,
    work_calls,
)
from victor_edge.runtime.tools import ASK_TOOL, FilterState, ToolFilter
from victor_edge.runtime.tools.asking import with_ask_tool


def narrow(advisor: Advisor, request: ModelRequest) -> tuple[ModelRequest, dict[str, Any]]:
    """The request with fewer tools and, if they were chosen just now, the note to put on the reply."""
    if any(name_of(tool) == ASK_TOOL for tool in request.tools):
        return request, {}  # The name is taken, so there would be no way back to a hidden tool.
    tools, note = _filter(advisor, request.state["messages"]), {}
    if tools.state is None:
        _choose(tools, request)
        note = {"tools": tools.state, "decision": tools.result and tools.result.id}
    if advisor.shadowing:
        return request, note
    hidden = set(tools.hidden) - {name_of(request.tool_choice)}
    return request.override(tools=with_ask_tool(request.tools, hidden)), note


def widen(advisor: Advisor, request: ToolCallRequest) -> ToolMessage:
    """Answers the agent's request for more tools."""
    tools, call = _filter(advisor, request.state["messages"]), request.tool_call
    known = {tool.name: tool for tool in request.runtime.tools}
    catalog = [convert_to_openai_tool(known[name]) if name in known else name for name in tools.hidden]
    answer = tools.ask(catalog, call["args"].get("need"))
    return noted(ToolMessage(answer, name=ASK_TOOL, tool_call_id=call["id"]), tools=tools.state)


def record_use(edge: EdgeModelProvider, messages: Messages) -> None:
    """Logs the tools that the request needed, if the choice was made for this one."""
    turn = this_turn(messages)
    for message in turn:
        if decision := note_of(message).get("decision"):
            edge.record_tools(decision, used=[call["name"] for call in work_calls(turn)])


def _filter(advisor: Advisor, messages: Messages) -> ToolFilter:
    """Parallel requests for tools each leave a state, so a tool is hidden only if it is in all of them."""
    edge = cast(EdgeModelProvider, advisor)
    states = [state for message in messages if (state := note_of(message).get("tools"))]
    if not states:
        return ToolFilter(edge)
    always = set.intersection(*(set(ToolFilter(edge, state).hidden) for state in states))
    hidden = [name for name in ToolFilter(edge, states[-1]).hidden if name in always]
    return ToolFilter(edge, cast(FilterState, states[-1] | {"hidden": hidden}))


def _choose(tools: ToolFilter, request: ModelRequest) -> None:
    messages = request.state["messages"]
    own = [tool for tool in request.tools if isinstance(tool, BaseTool)]  # A dict is a provider's tool: never hidden.
    instructed = set(re.findall(r"[\w-]+", request.system_prompt or ""))
    needed = [call["name"] for call in work_calls(messages)] + [tool.name for tool in own if tool.name in instructed]
    previous = last_reply(messages[: len(messages) - len(this_turn(messages))]).text or None
    tools.select(
        [convert_to_openai_tool(tool) for tool in own], user_message(messages), previous, dict.fromkeys(needed)
    )
