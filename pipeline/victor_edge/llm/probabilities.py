"""From a chat model's answers to a probability for each label."""

import json
import math
import re
from collections.abc import Sequence
from itertools import accumulate

from victor_edge.decisions.base import NO, YES, Decision, Labels, Probabilities, Question
from victor_edge.llm.clients import Token
from victor_edge.llm.prompt import Prompt

_NUDGE = 1e-6


def from_votes(decisions: Sequence[Decision], votes: Sequence[Labels]) -> Probabilities:
    return {
        q.name: {label: sum(vote[q.name] == label for vote in votes) / len(votes) for label in q.labels}
        for decision in decisions
        for q in decision.questions
    }


def from_confidence(decisions: Sequence[Decision], labels: Labels, confidence: float) -> Probabilities:
    """Probabilities that give each chosen label the confidence, and at least enough to be the likeliest."""
    probabilities = {}
    for name, options in ((q.name, q.labels) for decision in decisions for q in decision.questions):
        p = max(confidence, 1 / len(options) + _NUDGE)
        probabilities[name] = dict.fromkeys(options, (1 - p) / (len(options) - 1)) | {labels[name]: p}
    return probabilities


def from_logprobs(prompt: Prompt, tokens: Sequence[Token]) -> Probabilities | None:
    """None where the tokens are absent, or do not spell the answer."""
    probabilities = {}
    for question in prompt.questions:
        weighed = _weigh(question, tokens)
        if not weighed:
            return None
        probabilities[question.name] = weighed
    for decision in prompt.decisions:
        if tie := decision.tie:
            holds = probabilities[tie.field][tie.label]
            probabilities[decision.headline] = {x: holds if x == tie.headline else 1 - holds for x in (NO, YES)}
    return probabilities


def _weigh(question: Question, tokens: Sequence[Token]) -> dict[str, float] | None:
    """Follows the written label token by token. At each, the rivals take their share for the labels that they begin."""
    text = "".join(token.text for token in tokens)
    key = re.search(rf'"{re.escape(question.member or question.field)}"\s*:\s*"?', text)
    if not key:
        return None
    quoted = question.labels != (NO, YES)
    open_labels = {x: json.dumps(x, ensure_ascii=False)[1:] if quoted else x for x in question.labels}
    weighed, left = dict.fromkeys(question.labels, 0.0), 1.0
    for token, end in zip(tokens, accumulate(len(token.text) for token in tokens), strict=True):
        if end <= key.end():
            continue
        start = end - len(token.text)
        lead, written = text[start : key.end()], text[key.end() : start]
        begun = {rival: _begun(open_labels, written + rival.removeprefix(lead)) for rival in token.rivals}
        if len(token.rivals) < 2 or not begun[token.text]:
            return None
        own = math.exp(token.rivals[token.text])
        shares = [(labels, math.exp(token.rivals[x])) for x, labels in begun.items() if labels and x != token.text]
        # A label that no listed token begins may be as likely as the least of them.
        unseen = open_labels.keys() - {label for labels in begun.values() for label in labels}
        shares += [([label], math.exp(min(token.rivals.values()))) for label in unseen]
        total = own + sum(share for _, share in shares)
        if not total:
            return None
        for labels, share in shares:
            for label in labels:
                weighed[label] += left * share / total / len(labels)
        left *= own / total
        open_labels = {label: open_labels[label] for label in begun[token.text]}
        if len(open_labels) == 1:
            weighed[next(iter(open_labels))] += left
            return weighed
    return None


def _begun(spellings: dict[str, str], text: str) -> list[str]:
    return [label for label, spelt in spellings.items() if text and (spelt.startswith(text) or text.startswith(spelt))]
