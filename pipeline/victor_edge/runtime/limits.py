"""The user's caps on how many tools and prompt sections an answer may hold."""

from victor_edge.decisions.base import Answer, Context
from victor_edge.decisions.request import PromptFocus
from victor_edge.decisions.tool_selection import ToolChoice, ToolRequest
from victor_edge.runtime.settings import EdgeSettings


def within_limits(answer: Answer, context: Context, settings: EdgeSettings) -> Answer:
    if isinstance(answer, PromptFocus):
        return answer.model_copy(update={"sections": answer.sections[: settings.of("PROMPT_FOCUS").max_sections]})
    if isinstance(answer, ToolChoice) and isinstance(context, ToolRequest):
        most, exempt = settings.of("TOOL_SELECTION").max_tools, {*settings.pinned_tools, *context.recent_tools}
        kept = exempt.union([name for name in answer.tools if name not in exempt][:most])
        return answer.model_copy(update={"tools": [name for name in answer.tools if name in kept]})
    return answer
