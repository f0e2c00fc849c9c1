"""The user's caps on how many tools and prompt sections an answer may hold."""

from victor_edge.decisions.base import Answer, Context
from victor_edge.decisions.request import PromptFocus
from victor_edge.decisions.tool_selection import ToolChoice, ToolRequest, named_in
from victor_edge.runtime.settings import EdgeSettings


def within_limits(answer: Answer, context: Context, settings: EdgeSettings) -> Answer:
    if isinstance(answer, PromptFocus):
        return answer.model_copy(update={"sections": answer.sections[: settings.of("PROMPT_FOCUS").max_sections]})
    if isinstance(answer, ToolChoice) and isinstance(context, ToolRequest):
        return answer.model_copy(update={"tools": capped(answer.tools, context, settings)})
    return answer


def capped(ranking: list[str], request: ToolRequest, settings: EdgeSettings) -> list[str]:
    """The best `max_tools` of a ranking, with the pinned, recent and named tools that it holds. Named ones lead."""
    named = named_in(request.user_message, ranking)
    ranking = list(dict.fromkeys(named + ranking))
    if request.top_k:
        return ranking[: request.top_k]
    exempt = {*settings.pinned_tools, *request.recent_tools, *named}
    kept = exempt.union([name for name in ranking if name not in exempt][: settings.of("TOOL_SELECTION").max_tools])
    return [name for name in ranking if name in kept]


def has_own_cap(settings: EdgeSettings) -> bool:
    """Whether the user set `max_tools`. The default caps a ranking, but lets the filter send more where that pays."""
    return "max_tools" in settings.of("TOOL_SELECTION").model_fields_set
