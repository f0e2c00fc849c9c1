"""A classifier's output: a column for each label of each question."""

from itertools import accumulate
from typing import Any

from numpy.typing import NDArray
from scipy.special import softmax

from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.base import Decision

LABELS = {(d.moment.name, question.name): question.labels for d in BUILT_IN for question in d.questions}
"""By the names of the moment and the question."""
WIDTH = sum(map(len, LABELS.values()))
COLUMNS = {
    key: slice(end - len(LABELS[key]), end)
    for key, end in zip(LABELS, accumulate(map(len, LABELS.values())), strict=True)
}


def read(decision: Decision, logits: NDArray) -> dict[str, Any]:
    """The whole answer, built from the probabilities as ours is."""
    probabilities = {
        q.name: dict(zip(q.labels, softmax(logits[COLUMNS[decision.moment.name, q.name]]).tolist(), strict=True))
        for q in decision.questions
    }
    return decision.read(probabilities).model_dump()
