"""A model that wraps the agent's own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from agents import ItemHelpers, Model, ModelResponse, MultiProvider, RunConfig, RunInputQueue, Usage
from openai.types.responses import Response, ResponseCompletedEvent, ResponseOutputMessage, ResponseOutputText

from victor_edge import EdgeModelProvider
from victor_edge.guard import Guard, join_replies
from victor_edge.guard.advice import STOPPED_REPLY
from victor_edge.hosts.openai_agents.selection import RunSelection
from victor_edge.logs.content import text_of
from victor_edge.logs.injected import NOTICE

_NO_ID = "__fake_id__"
"""The SDK's id for an item that no provider has stored. It is left out of requests."""
_LOCAL_CALLS = {
    "function_call",
    "custom_tool_call",
    "computer_call",
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
    "mcp_approval_request",
}


def edge_run_config(model: str | Model, edge: EdgeModelProvider, **options: Any) -> RunConfig:
    """Has `model` answer under the guard. Keywords are `GuardOptions`. Make one for each run."""
    queue = RunInputQueue()
    return RunConfig(model=EdgeModel(model, edge, queue, **options), input_queue=queue)


class EdgeModel(Model):
    """Wraps a model. The guard's messages join the conversation through the run's `input_queue`."""

    def __init__(self, model: str | Model, edge: EdgeModelProvider, queue: RunInputQueue, **options: Any) -> None:
        self._model = MultiProvider().get_model(model) if isinstance(model, str) else model
        self._guard, self._queue = Guard(edge, **options), queue
        self._selection = RunSelection(edge, enabled=not self._guard.options.shadow)

    async def get_response(self, *args: Any, **kwargs: Any) -> ModelResponse:
        request = _ModelCall(*args, **kwargs)
        if await self._queued_notice(request):
            return ModelResponse([], Usage(), None, end_turn=False)
        response = await self._model.get_response(**await self._narrowed(request))
        self._selection.widen(response.output)
        if response.end_turn is not False:
            response.output = await self._reviewed(request, response.output)
        return response

    async def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        request = _ModelCall(*args, **kwargs)
        if await self._queued_notice(request):
            empty = Response.model_construct(id=_NO_ID, output=[])
            event = ResponseCompletedEvent(response=empty, sequence_number=0, type="response.completed")
            yield self.with_turn_decision(event, end_turn=False)
            return
        finished = []
        events: Any = self._model.stream_response(**await self._narrowed(request))
        async with aclosing(events):
            async for event in events:
                if event.type == "response.output_item.done":
                    self._selection.widen([event.item])
                    finished.append(event.item)
                elif event.type == "response.completed":
                    self._selection.widen(event.response.output or ())
                    event.response.output = await self._reviewed(request, event.response.output or finished)
                yield event

    def get_default_model_settings(self) -> Any:
        return self._model.get_default_model_settings()

    def get_live_input_mode(self) -> Any:
        return self._model.get_live_input_mode()

    def get_retry_advice(self, request: Any) -> Any:
        return self._model.get_retry_advice(request)

    async def close(self) -> None:
        await self._model.close()

    async def _narrowed(self, request: "_ModelCall") -> dict[str, Any]:
        return await asyncio.to_thread(self._selection.narrow, request.arguments, request.items, request.is_partial)

    async def _queued_notice(self, request: "_ModelCall") -> bool:
        """Whether the model's call has to wait for a notice, which the runner adds before its next turn."""
        if request.is_partial or self._model.get_live_input_mode() == "defer":
            return False
        advice = await self._guard.acheck(request.items)
        if advice.action not in ("warn", "stop") or not advice.message:
            return False
        self._queue.add_input(advice.message)
        return True

    async def _reviewed(self, request: "_ModelCall", output: list[Any]) -> list[Any]:
        has_calls = any(item.type in _LOCAL_CALLS for item in output)
        if request.is_partial or (request.wants_structure and not has_calls):
            return output
        advice = await self._guard.acheck([*request.items, *output], request.has_tools)
        said = "".join(ItemHelpers.extract_text(item) or "" for item in output)
        if has_calls:
            return [_reply(said or STOPPED_REPLY)] if advice.action == "stop" else output
        if advice.message:
            self._queue.add_input(advice.message)
        sent_back = _reply_before_notice(request.items)
        if not sent_back or not output or output[-1].type != "message":
            return output
        return [
            *output[:-1],
            _reply(join_replies(sent_back, ItemHelpers.extract_text(output[-1]) or ""), output[-1].id),
        ]


class _ModelCall:
    """The arguments of a model call, by name."""

    _POSITIONAL = ("system_instructions", "input", "model_settings", "tools", "output_schema", "handoffs", "tracing")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        given = self.arguments = dict(zip(self._POSITIONAL, args, strict=False)) | kwargs
        self.items: list[Any] = ItemHelpers.input_to_new_input_list(given["input"])
        self.is_partial = bool(given.get("previous_response_id") or given.get("conversation_id"))
        """The server holds the conversation, so the items are only its latest."""
        self.has_tools = bool(given["tools"] or given["handoffs"]) and given["model_settings"].tool_choice != "none"
        self.wants_structure = bool(given["output_schema"]) and not given["output_schema"].is_plain_text()


def _reply(text: str, id: str = _NO_ID) -> ResponseOutputMessage:
    content = ResponseOutputText(text=text, type="output_text", annotations=[])
    return ResponseOutputMessage(id=id, content=[content], role="assistant", status="completed", type="message")


def _reply_before_notice(items: list[Any]) -> str | None:
    """The reply that the guard has just sent back, if it has."""
    if len(items) < 2 or items[-2].get("role") != "assistant":
        return None
    return text_of(items[-2]["content"]) if text_of(items[-1].get("content")).startswith(NOTICE) else None
