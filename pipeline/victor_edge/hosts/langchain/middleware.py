"""The hooks. Each async one runs the same code as its twin, off the event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
    hook_config,
)
from langchain.agents.middleware.types import OmitFromInput
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool

from victor_edge import EdgeModelProvider
from victor_edge.budget import Outcome, append_outcome
from victor_edge.files import InputError
from victor_edge.guard import Advice, Guard, GuardOptions
from victor_edge.guard.advice import STOPPED_REPLY
from victor_edge.hosts.dispatch import FIXED
from victor_edge.hosts.langchain import guards, repair, selection
from victor_edge.hosts.langchain.advisor import Advisor, conversation_id
from victor_edge.hosts.langchain.guards import GuardedRun, Update
from victor_edge.hosts.langchain.messages import last_reply, note_of, noted, our_answer, refusal
from victor_edge.hosts.langchain.options import Options
from victor_edge.hosts.langchain.retry import RetryPolicy, aretrying, failed, retrying, safe_to_repeat
from victor_edge.hosts.langchain.selection import HiddenTools
from victor_edge.hosts.safety import safely


class EdgeState(AgentState):
    edge_run: NotRequired[Annotated[GuardedRun, OmitFromInput]]


class EdgeMiddleware(AgentMiddleware[EdgeState, Any]):
    """Filters tools, guards against loops, nudges, retries, repairs calls and caps them. Keywords are `Options`.

    One instance serves any number of conversations at once.
    """

    state_schema = EdgeState

    def __init__(self, edge: EdgeModelProvider | None = None, **options: Any) -> None:
        self.options = Options.parse(options, "EdgeMiddleware")
        self.guard = Guard(edge, **self.options.model_dump(include=set(GuardOptions.model_fields)))
        self.edge = self.guard.edge
        self.call_limit = self.options.call_limit()
        """The tool calls that a run may make, or None."""
        self._repairs = self.options.repair_calls and not self.options.shadow

    def record_outcome(self, result: Mapping[str, Any], success: bool | None) -> None:
        """Adds a run, given as what `invoke` returned, to the outcomes file from which the budget is learned."""
        if not (budget := self.options.budget) or not budget.outcomes:
            raise InputError("EdgeMiddleware: there is no outcomes file; pass budget=BudgetSettings(outcomes=...)")
        run, task_type = result["edge_run"], self.options.task_type or ""
        outcome = Outcome(run["calls"], success, run["stopped"] == "budget", budget.agent or "", task_type=task_type)
        append_outcome(budget.outcomes.expanduser(), outcome)

    def before_agent(self, state: EdgeState, runtime: Any) -> Update:
        return {"edge_run": guards.new_run(state["messages"])}

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: EdgeState, runtime: Any) -> Update:
        run = self._counted(state)
        if self.call_limit is not None and run["calls"] > self.call_limit:
            spent: GuardedRun = {**run, "calls": self.call_limit}
            return guards.stop(spent, "budget", f"Stopped: the budget of {self.call_limit} tool calls is spent.")
        if run["stopped"]:  # The agent spent its last turn on calls, which were refused.
            return guards.stop(run, "loop", STOPPED_REPLY)
        has_results = state["messages"] and isinstance(state["messages"][-1], ToolMessage)
        return {"edge_run": run} | (guards.follow(self._check(state), run) if has_results else {})

    @hook_config(can_jump_to=["model"])
    def after_model(self, state: EdgeState, runtime: Any) -> Update | None:
        run, reply = _run(state), state["messages"][-1]
        if not isinstance(reply, AIMessage) or reply.tool_calls or state.get("structured_response") is not None:
            return None
        if run["stopped"]:
            return None if reply.text.strip() else {"messages": [noted(AIMessage(STOPPED_REPLY), added="stop")]}
        if run["calls"] == self.call_limit or run["nudges"] >= self.options.max_nudges:
            return None
        if reply.invalid_tool_calls:
            update = guards.follow(guards.BAD_JSON, run) if self._repairs else {}
        else:
            update = guards.follow(self._check(state, has_tools=not note_of(reply).get("no_tools")), run)
        return update | {"jump_to": "model"} if update else None

    def after_agent(self, state: EdgeState, runtime: Any) -> Update:
        if not _run(state)["stopped"]:
            safely(selection.record_use)(self.edge, state["messages"])
        # A tool that returns directly ends the run with its call uncounted. A structured answer only looks like a call.
        run = self._counted(state) if state.get("structured_response") is None else _run(state)
        if self.call_limit is not None and run["calls"] > self.call_limit:
            run = {**run, "calls": self.call_limit, "stopped": "budget"}
        return {"edge_run": run}

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        chosen, narrowed = self._narrow(request)
        retries = self._retries(_stays_local(request))
        try:
            response = retrying(partial(handler, narrowed), retries)
        except ValueError as error:
            if not chosen.caused(error):
                raise
            chosen, response = selection.ALL_FOR_GOOD, retrying(partial(handler, request), retries)
        return self._review(response, request, chosen)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        answer, problems, retries = self._admit(request)
        return answer or _explained(retrying(partial(handler, request), retries), request, problems)

    async def abefore_agent(self, state: EdgeState, runtime: Any) -> Update:
        return self.before_agent(state, runtime)

    @hook_config(can_jump_to=["end"])
    async def abefore_model(self, state: EdgeState, runtime: Any) -> Update:
        return await asyncio.to_thread(self.before_model, state, runtime)

    @hook_config(can_jump_to=["model"])
    async def aafter_model(self, state: EdgeState, runtime: Any) -> Update | None:
        return await asyncio.to_thread(self.after_model, state, runtime)

    async def aafter_agent(self, state: EdgeState, runtime: Any) -> Update:
        return self.after_agent(state, runtime)

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        chosen, narrowed = await asyncio.to_thread(self._narrow, request)
        retries = self._retries(_stays_local(request))
        try:
            response = await aretrying(partial(handler, narrowed), retries)
        except ValueError as error:
            if not chosen.caused(error):
                raise
            chosen, response = selection.ALL_FOR_GOOD, await aretrying(partial(handler, request), retries)
        return await asyncio.to_thread(self._review, response, request, chosen)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        answer, problems, retries = await asyncio.to_thread(self._admit, request)
        return answer or _explained(await aretrying(partial(handler, request), retries), request, problems)

    def _advisor(self) -> Advisor:
        return Advisor(self.edge, self.options.shadow)

    def _check(self, state: EdgeState, has_tools: bool = True) -> Advice:
        return self.guard.check(state["messages"], has_tools, conversation_id(self.edge))

    def _counted(self, state: EdgeState) -> GuardedRun:
        return guards.count_calls(_run(state), state["messages"])

    def _retries(self, safe: bool | None) -> RetryPolicy | None:
        return RetryPolicy(self._advisor(), self.options) if safe else None

    def _narrow(self, request: ModelRequest) -> tuple[HiddenTools, ModelRequest]:
        wanted = self.options.filter_tools and request.tools
        chosen = safely(selection.select)(self._advisor(), request) if wanted else None
        narrowed = safely(chosen.narrow)(request) if chosen else None
        return (chosen, narrowed) if chosen and narrowed else (selection.UNFILTERED, request)

    def _review(self, response: ModelResponse, request: ModelRequest, chosen: HiddenTools) -> ModelResponse:
        if not response.result or not isinstance(reply := response.result[0], AIMessage):
            return response
        is_structured = len(response.result) > 1 or response.structured_response is not None
        mend = safely(repair.mend) if self._repairs and not is_structured else None
        if chosen.hidden:
            reply = (mend and mend(reply, FIXED)) or reply
            reply = safely(chosen.widen)(reply, request, self.edge) or reply
        reply = (mend and mend(reply, request.tools)) or reply
        if not is_structured:
            reply = safely(guards.with_reply_before_notice)(reply, request.state["messages"]) or reply
        has_tools = request.tools and request.tool_choice != "none"
        note = chosen.note if has_tools else chosen.note | {"no_tools": True}
        return ModelResponse(
            [noted(reply, **note) if note else reply, *response.result[1:]], response.structured_response
        )

    def _admit(self, request: ToolCallRequest) -> tuple[ToolMessage | None, list[str], RetryPolicy | None]:
        """Our answer in the tool's place, if any; what is wrong with the call; and its retries."""
        call, state = request.tool_call, request.state
        if _run(state)["stopped"]:
            return refusal(call, "the run has been stopped."), [], None
        if answer := our_answer(last_reply(state["messages"]), call):
            return ToolMessage(answer, name=call["name"], tool_call_id=call["id"]), [], None
        if self.call_limit is not None and (
            refused := guards.refuse_over_budget(_run(state), state["messages"], call, self.call_limit)
        ):
            return refused, [], None
        if problems := self._repairs and safely(repair.corrections)(self._advisor(), request):
            unchecked = safely(repair.checks_itself)(request) is False
            return refusal(call, "; ".join(problems)) if unchecked else None, problems, None
        return None, [], self._retries(safely(safe_to_repeat)(request.tool, self.options))


def _run(state: Mapping[str, Any]) -> GuardedRun:
    """Earlier middleware may have jumped past `before_agent`."""
    return state.get("edge_run") or guards.new_run([])


def _stays_local(request: ModelRequest) -> bool:
    """A provider's own tools run inside the model call, so a failed call may have had effects."""
    return all(isinstance(tool, BaseTool) for tool in request.tools)


def _explained(result: Any, request: ToolCallRequest, problems: list[str]) -> Any:
    # A tool that is not registered may yet have been run by other middleware.
    if problems and failed(result) and (request.tool or "is not a valid tool" in result.text):
        return result.model_copy(update={"content": f"{result.text}\nTo fix: {'; '.join(problems)}"})
    return result
