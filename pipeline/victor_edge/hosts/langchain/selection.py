"""The tool filter. Its choice is written on each reply, so it needs no checkpointer and outlasts a summary."""

from dataclasses import dataclass
from typing import Any, cast

from langchain.agents.middleware import ModelRequest
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, AnyMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool

from victor_edge import EdgeModelProvider
from victor_edge.decisions.catalog import name_of
from victor_edge.hosts.dispatch import FIXED, direct_call, first_request, fixed_answer
from victor_edge.hosts.langchain.advisor import Advisor
from victor_edge.hosts.langchain.messages import Messages, note_of, noted, this_turn, work_calls
from victor_edge.runtime.tools import CALL_TOOL, choose_hidden, with_fixed_tools


@dataclass(frozen=True)
class HiddenTools:
    hidden: list[str]
    note: dict[str, Any]
    """For the reply."""

    def narrow(self, request: ModelRequest) -> ModelRequest:
        """The request as the provider gets it."""
        if not self.hidden:
            return request
        hidden = set(self.hidden)
        messages = [_as_sent(message, hidden) for message in request.messages]
        return request.override(tools=with_fixed_tools(request.tools, self.hidden), messages=messages)

    def widen(self, reply: AIMessage, request: ModelRequest, edge: EdgeModelProvider) -> AIMessage:
        """The reply with direct calls, and with our answers to those that are left for the fixed tools.

        Only the model's request knows which tools other middleware allows, so the search is made here.
        """
        own = {tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)}
        hidden = {name: own[name] for name in self.hidden}
        calls, answers = [], {}
        for call in reply.tool_calls:
            direct = direct_call(call["name"], call["args"], own)
            calls.append({**call, "name": direct[0], "args": direct[1]} if direct else call)
            if not direct and call["name"] in FIXED:
                answers[call["id"]] = fixed_answer(edge, hidden, call["name"], call["args"])
        widened = reply.model_copy(update={"tool_calls": calls})
        return noted(widened, answers=answers) if answers else widened

    def caused(self, error: ValueError) -> bool:
        """Whether later middleware misses a tool that we hid, as `ProviderToolSearchMiddleware` may."""
        return "decision" in self.note and any(name in str(error) for name in self.hidden)


UNFILTERED = HiddenTools([], {})
ALL_FOR_GOOD = HiddenTools([], {"shown": None})


def select(advisor: Advisor, request: ModelRequest) -> HiddenTools:
    own = [tool.name for tool in request.tools if isinstance(tool, BaseTool) and _may_hide(tool)]
    notes = (note_of(message) for message in reversed(request.state["messages"]))
    earlier = next((note for note in notes if "shown" in note), None)
    note = {"shown": earlier["shown"]} if earlier else _choose(advisor, request, own)
    if note["shown"] is None or advisor.shadowing:
        return HiddenTools([], note)
    shown = {*note["shown"], name_of(request.tool_choice)}
    return HiddenTools([name for name in own if name not in shown], note)


def record_use(edge: EdgeModelProvider, messages: Messages) -> None:
    """Logs the tools that the request needed, if the choice was made for this one."""
    turn = this_turn(messages)
    for message in turn:
        decision = note_of(message).get("decision")
        if decision and first_request(turn) == first_request(messages):
            edge.record_tools(decision, used=[call["name"] for call in work_calls(turn)])


def _may_hide(tool: BaseTool) -> bool:
    """The mark that ends the provider's cached prefix has to be sent."""
    return "cache_control" not in (tool.extras or {})


def _choose(advisor: Advisor, request: ModelRequest, own: list[str]) -> dict[str, Any]:
    # The provider's own structured output makes every tool's schema strict, which that of `CALL_TOOL` cannot be.
    if request.response_format and not isinstance(request.response_format, ToolStrategy):
        return ALL_FOR_GOOD.note
    asked = first_request(request.state["messages"])
    choice = choose_hidden(cast(EdgeModelProvider, advisor), request.tools, asked, request.system_prompt or "")
    shown = [name for name in own if name not in choice.hidden]
    return {"shown": shown if len(shown) < len(own) else None, "decision": choice.decision_id}


def _as_sent(message: AnyMessage, hidden: set[str]) -> AnyMessage:
    def wrapped(call: ToolCall) -> ToolCall:
        return {**call, "name": CALL_TOOL, "args": {"name": call["name"], "arguments": call["args"]}}

    if isinstance(message, ToolMessage) and message.name in hidden:
        return message.model_copy(update={"name": CALL_TOOL})
    if isinstance(message, AIMessage) and any(call["name"] in hidden for call in message.tool_calls):
        calls = [wrapped(call) if call["name"] in hidden else call for call in message.tool_calls]
        return message.model_copy(update={"tool_calls": calls})
    return message
