"""Victor's decision types and contexts in our terms, and our answers in its."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from victor_edge.decisions import BUILT_IN, DecisionType
from victor_edge.decisions.result import DecisionResult


class Counterpart(NamedTuple):
    decision: DecisionType
    text_key: str
    """The key of Victor's context that holds the decision's main text."""
    schema: str | None
    """The result's class in `victor.agent.decisions.schemas`. None where the caller expects a dict."""


COUNTERPARTS = {
    "task_type_classification": Counterpart(DecisionType.TASK_CLASSIFICATION, "message_excerpt", "TaskTypeDecision"),
    "tool_selection": Counterpart(DecisionType.TOOL_SELECTION, "message_excerpt", "ToolSelectionDecision"),
    "task_completion": Counterpart(DecisionType.COMPLETION_DETECTION, "response_tail", "TaskCompletionDecision"),
    "loop_detection": Counterpart(DecisionType.LOOP_DETECTION, "content_excerpt", "LoopDetection"),
    "error_classification": Counterpart(DecisionType.ERROR_CLASSIFICATION, "error_message", "ErrorClassDecision"),
    "stage_detection": Counterpart(DecisionType.STAGE_TRANSITION, "last_tools", "StageDetectionDecision"),
    "continuation_action": Counterpart(DecisionType.CONTINUATION_ACTION, "response_excerpt", "ContinuationDecision"),
    "prompt_focus": Counterpart(DecisionType.PROMPT_FOCUS, "message_excerpt", "PromptFocusDecision"),
    "intent_classification": Counterpart(DecisionType.INTENT_CLASSIFICATION, "text_tail", "IntentDecision"),
    "tool_necessity": Counterpart(DecisionType.TOOL_NECESSITY, "message_excerpt", None),
    "question_classification": Counterpart(
        DecisionType.QUESTION_CLASSIFICATION, "question_text", "QuestionTypeDecision"
    ),
}

_TOOLS_READ = 6
"""Victor drops any tool after these, and its agent has no way to ask for one back."""
_CORE_TOOLS = {"read", "write", "edit", "shell", "ls"}
"""Victor keeps these whatever we say."""


class VictorQuery(NamedTuple):
    decision: DecisionType
    context: dict[str, Any]


def to_query(victor_type: str, given: object) -> VictorQuery | None:
    """None for a type that is Victor's alone, and for a context with no text, which Victor often sends."""
    if victor_type not in COUNTERPARTS or not isinstance(given, Mapping):
        return None
    decision, text_key, _ = COUNTERPARTS[victor_type]
    text = given.get(text_key)
    if not (isinstance(text, str) and text.strip()):
        return None
    if decision is DecisionType.STAGE_TRANSITION:
        return _stage_query(_names(text))
    moment = BUILT_IN[decision].moment
    shared = {key: given[key] for key in moment.context.model_fields if key in given}
    return VictorQuery(decision, shared | {moment.main_field: text})


def to_fields(result: DecisionResult, given: Mapping[str, Any]) -> dict[str, Any] | None:
    """The fields of Victor's result. None if the model is not sure of an answer that Victor can use."""
    if result.unsure or result.source == "heuristic":
        return None
    fields = result.output.model_dump()
    if "tools" in fields:
        fields["tools"] = sorted([*fields["tools"], *fields.pop("extra")], key=_CORE_TOOLS.__contains__)
        if not _CORE_TOOLS.issuperset(fields["tools"][_TOOLS_READ:]):
            return None
    if "sections" in fields and (offered := _names(given.get("available_sections"))):
        # A section that the model knows nothing of is not one that it may drop.
        known = {question.member for question in BUILT_IN[result.decision_type].questions}
        fields["sections"] = [name for name in offered if name in fields["sections"] or name not in known]
    return None if [] in (fields.get("tools"), fields.get("sections")) else fields


def _stage_query(tools: list[str]) -> VictorQuery | None:
    """Victor sends names without arguments. `edit` tells a stage; `shell` does not, and earlier names only mislead."""
    stage, context = BUILT_IN[DecisionType.STAGE_TRANSITION], {"steps": [{"tool": name} for name in tools[-1:]]}
    return VictorQuery(DecisionType.STAGE_TRANSITION, context) if stage.rule(stage.moment.parse(context)) else None


def _names(joined: object) -> list[str]:
    return [name.strip() for name in joined.split(",") if name.strip()] if isinstance(joined, str) else []
