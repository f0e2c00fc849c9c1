"""The hooks."""

import asyncio
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    ModelMessage,
    ModelResponse,
    TextPart,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.toolsets import AbstractToolset

from victor_edge import EdgeModelProvider
from victor_edge.guard import Guard, join_replies
from victor_edge.guard.advice import STOPPED_REPLY
from victor_edge.hosts.pydantic_ai import selection
from victor_edge.hosts.safety import safely
from victor_edge.logs.injected import NOTICE


class EdgeCapability(AbstractCapability[Any]):
    """Filters tools and follows the guard. Keywords are `GuardOptions`. One instance serves all runs."""

    def __init__(self, edge: EdgeModelProvider | None = None, filter_tools: bool = True, **options: Any) -> None:
        super().__init__()
        self.guard = Guard(edge, **options)
        self._filters = filter_tools and not self.guard.options.shadow

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any] | None:
        return selection.WithFixedTools(toolset, self.guard.edge) if self._filters else None

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        advice = await self.guard.acheck(ctx.messages, conversation_id=ctx.conversation_id)
        if advice.action in ("warn", "stop") and advice.message:
            ctx.enqueue(advice.message)
        tools = request_context.model_request_parameters.function_tools
        if not any(map(selection.is_ours, tools)):
            return request_context
        hidden = await asyncio.to_thread(safely(selection.hidden_names), self.guard.edge, ctx.messages, request_context)
        return safely(selection.narrow)(request_context, hidden or []) or request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        parameters = request_context.model_request_parameters
        if self._filters:
            response = safely(selection.widen)(response, ctx, parameters.function_tools) or response
        outputs = {tool.name for tool in parameters.output_tools}
        is_text = parameters.output_mode == "text"
        if any(call.tool_name in outputs for call in response.tool_calls) or not (response.tool_calls or is_text):
            return response  # A structured answer is pydantic-ai's to check.
        tools = [*parameters.function_tools, *parameters.native_tools]
        advice = await self.guard.acheck([*ctx.messages, response], tools, ctx.conversation_id)
        if response.tool_calls:
            return _with_text(response, response.text or STOPPED_REPLY) if advice.action == "stop" else response
        # pydantic-ai itself sends an empty reply back.
        if advice.message and response.text and not _is_last_request(ctx):
            ctx.enqueue(advice.message)
        sent_back = _reply_before_notice(ctx.messages)
        return _with_text(response, join_replies(sent_back, response.text or "")) if sent_back else response


def _is_last_request(ctx: RunContext[Any]) -> bool:
    """A nudge after it would turn the run's answer into `UsageLimitExceeded`."""
    limit = ctx.usage_limits and ctx.usage_limits.request_limit
    return bool(limit and ctx.run_step >= limit)


def _with_text(response: ModelResponse, text: str) -> ModelResponse:
    """The response as a plain reply."""
    kept = [part for part in response.parts if not isinstance(part, TextPart | ToolCallPart)]
    return replace(response, parts=[*kept, TextPart(text)])


def _reply_before_notice(messages: list[ModelMessage]) -> str | None:
    """The reply that the guard has just sent back, if it has."""
    if len(messages) < 2 or not isinstance(reply := messages[-2], ModelResponse) or reply.tool_calls:
        return None
    prompts = (part.content for part in messages[-1].parts if isinstance(part, UserPromptPart))
    return reply.text if any(str(prompt).startswith(NOTICE) for prompt in prompts) else None
