"""Which tools of an indexed catalog a request gets, and how sure that is."""

import numpy as np

from victor_edge.decisions.tool_selection import ToolChoice, ToolRequest
from victor_edge.model.linear import Floats
from victor_edge.runtime.answer_caps import capped, has_own_cap
from victor_edge.runtime.settings import EdgeSettings
from victor_edge.runtime.tools.confidence import SelectionCalibration, all_met, confidence, probabilities
from victor_edge.runtime.tools.index import Index, merged
from victor_edge.runtime.tools.retriever import Retriever
from victor_edge.runtime.tools.usage import Usage

_EXTRA_PER_CLAUSE, _MOST_FOR_CLAUSES = 3, 18
_MOST_HABITS = 12
_WORTH_ITS_SCHEMA = 0.04
"""The probability of being needed from which past runs add a tool."""
_HABIT_MARGIN = 0.25
"""Where past runs say what a vague request needs, a tool must score this much higher to count as asked for."""
_IN_ANOTHER_LANGUAGE = 0.3
"""The most confidence that such a request gets: only its names and loanwords are understood."""


def choose(retriever: Retriever, index: Index, request: ToolRequest, settings: EdgeSettings) -> ToolChoice:
    embeddings, share_read = retriever.read_request(request.text)
    scores, calibration = index.scores(embeddings), retriever.learned.calibration
    # A message without a word of its own points at no tool, whatever its vector happens to be near.
    is_blank = not embeddings[0].stems
    if index.usage and not request.top_k:
        choice = _with_past_runs(index, index.usage, scores, is_blank, request, settings, calibration)
    else:
        tools, rest = _split(index, merged(scores), request, settings)
        extra = rest[: extra_count(len(scores))]
        kept = index.places(tools + extra)
        share_kept = len(kept) / len(index.names)
        sure = 0 if is_blank else confidence(probabilities(scores, calibration), kept, calibration)
        # What was not read may need any tool.
        choice = ToolChoice(tools=tools, extra=extra, confidence=max(sure * share_read, share_kept * is_blank))
    if len(choice.tools) + len(choice.extra) == len(index.names):
        return choice.model_copy(update={"confidence": 1.0})
    if not retriever.understands(request.text):
        return choice.model_copy(update={"confidence": min(choice.confidence, _IN_ANOTHER_LANGUAGE)})
    return choice


def extra_count(rows: int) -> int:
    """How many tools a request gets beyond the first few, given its rows of scores: the whole and its clauses."""
    return min(_EXTRA_PER_CLAUSE * (rows - 1), _MOST_FOR_CLAUSES)


def _with_past_runs(
    index: Index,
    usage: Usage,
    scores: Floats,
    is_blank: bool,
    request: ToolRequest,
    settings: EdgeSettings,
    calibration: SelectionCalibration,
) -> ToolChoice:
    calibration = calibration.model_copy(update={"vague": calibration.vague + _HABIT_MARGIN})
    pointed = np.zeros_like(scores) if is_blank else probabilities(scores, calibration)
    needed = 1 - (1 - pointed.max(axis=0)) * (1 - np.array(usage.shares))
    tools, rest = _split(index, needed, request, settings)
    likely = zip(rest[:_MOST_HABITS], needed[index.places(rest[:_MOST_HABITS])], strict=True)
    extra = [name for name, probability in likely if probability >= _WORTH_ITS_SCHEMA]
    met = all_met(pointed, index.places(tools + extra), 1, calibration)
    return ToolChoice(tools=tools, extra=extra, confidence=met * usage.covered(tools + extra))


def _split(index: Index, merit: Floats, request: ToolRequest, settings: EdgeSettings) -> tuple[list[str], list[str]]:
    """The tools within the cap, named ones first; and the next best, which are none where the cap is a hard one."""
    ranking = [index.names[place] for place in np.argsort(-merit, kind="stable").tolist()]
    tools = capped(ranking, request, settings)
    if request.top_k or has_own_cap(settings):
        return tools, []
    chosen = set(tools)
    return tools, [name for name in ranking if name not in chosen]
