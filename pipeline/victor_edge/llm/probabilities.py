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
    """Beliefs in which the chosen labels lead. With no confidence, they lead by a hair."""
    probabilities = {}
    for name, options in ((q.name, q.labels) for decision in decisions for q in decision.questions):
        chance = max(confidence, 1 / len(options) + _NUDGE)
        probabilities[name] = {x: chance if x == labels[name] else (1 - chance) / (len(options) - 1) for x in options}
    return probabilities


def from_logprobs(form: Prompt, tokens: Sequence[Token]) -> Probabilities | None:
    """None where the tokens are absent, or do not spell the answer."""
    probabilities = {}
    for question in form.questions:
        if not (chances := _weigh(question, tokens)):
            return None
        probabilities[question.name] = chances
    for decision in form.decisions:
        if tie := decision.tie:
            holds = probabilities[tie.field][tie.label]
            probabilities[decision.headline] = {x: holds if x == tie.headline else 1 - holds for x in (NO, YES)}
    return probabilities


def _weigh(question: Question, tokens: Sequence[Token]) -> dict[str, float] | None:
    """Follows the written label token by token. At each, the rivals take their share for the labels that they begin."""
    text = "".join(token.text for token in tokens)
    if not (key := re.search(rf'"{re.escape(question.member or question.field)}"\s*:\s*"?', text)):
        return None
    quoted = question.labels != (NO, YES)
    open_labels = {x: json.dumps(x, ensure_ascii=False)[1:] if quoted else x for x in question.labels}
    chances, left = dict.fromkeys(question.labels, 0.0), 1.0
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
        if not (total := own + sum(share for _, share in shares)):
            return None
        for labels, share in shares:
            for label in labels:
                chances[label] += left * share / total / len(labels)
        left *= own / total
        open_labels = {label: open_labels[label] for label in begun[token.text]}
        if len(open_labels) == 1:
            chances[next(iter(open_labels))] += left
            return chances
    return None


def _begun(spellings: dict[str, str], text: str) -> list[str]:
    return [label for label, spelt in spellings.items() if text and (spelt.startswith(text) or text.startswith(spelt))]
