"""Each decision once: its context, answer, labels, rendering and fallback rule."""

from collections.abc import Iterable, Iterator
from enum import StrEnum

from victor_edge.decisions import error, reply, request, steps, tool_call, tool_selection
from victor_edge.decisions.base import Decision, Moment, Question
from victor_edge.decisions.custom import Declaration
from victor_edge.decisions.names import resolve

RENDERING = 2
"""The version of what the moments render. A stored model keeps the one that it was trained on."""


class DecisionType(StrEnum):
    TASK_CLASSIFICATION = "TASK_CLASSIFICATION"
    TOOL_SELECTION = "TOOL_SELECTION"
    COMPLETION_DETECTION = "COMPLETION_DETECTION"
    LOOP_DETECTION = "LOOP_DETECTION"
    ERROR_CLASSIFICATION = "ERROR_CLASSIFICATION"
    STAGE_TRANSITION = "STAGE_TRANSITION"
    CONTINUATION_ACTION = "CONTINUATION_ACTION"
    PROMPT_FOCUS = "PROMPT_FOCUS"
    INTENT_CLASSIFICATION = "INTENT_CLASSIFICATION"
    TOOL_CALL_VALIDATION = "TOOL_CALL_VALIDATION"
    TOOL_NECESSITY = "TOOL_NECESSITY"
    QUESTION_CLASSIFICATION = "QUESTION_CLASSIFICATION"


class Decisions:
    """The built-in decisions and any that a user declared, by name in any letter case."""

    def __init__(self, declared: Iterable[Declaration] = ()) -> None:
        modules = (request, reply, steps, error, tool_selection, tool_call)
        self._by_name = {decision.name: decision for module in modules for decision in module.DECISIONS}
        for declaration in declared:
            decision = declaration.decision()
            if self._by_name.setdefault(decision.name, decision) is not decision:
                raise ValueError(f"there is already a decision named {decision.name}")

    def __getitem__(self, name: str) -> Decision:
        """Raises ValueError, naming the nearest decision."""
        found = self._by_name.get(name) if isinstance(name, str) else None
        return found or self._by_name[resolve("decision", name, self._by_name)]

    def __iter__(self) -> Iterator[Decision]:
        return iter(self._by_name.values())

    def about(self, moment: Moment) -> list[Decision]:
        return [decision for decision in self if decision.moment is moment]

    def questions(self, moment: Moment) -> list[Question]:
        return [question for decision in self.about(moment) for question in decision.questions]


BUILT_IN = Decisions()
