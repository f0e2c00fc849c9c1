"""A person as the teacher: which cases to show, and whether an answer is a correction or goes to the gold holdout."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

from victor_edge.decision_log.writer import LogWriter
from victor_edge.decisions import Decisions
from victor_edge.files import InputError
from victor_edge.files.examples import check_examples_output, merge_examples, read_examples
from victor_edge.files.outputs import has_content
from victor_edge.runtime.provider import EdgeModelProvider
from victor_edge.teachers.cases import Case
from victor_edge.teachers.check import GOLD

MOST_RANKED = 1000
"""The model is asked about no more cases than these, drawn at random, so that a review starts in seconds."""


class Review:
    """A conversation's labels all go to one side, so that the holdout says nothing that is trained on."""

    def __init__(
        self, cases: Sequence[Case], decisions: Decisions, out: Path | None, gold: Path | None, gold_share: float
    ) -> None:
        """Without `out`, a correction goes into the decision log that its case came from."""
        if out and gold and out.resolve() == gold.resolve():
            raise InputError(f"{out}: corrections and the gold holdout each need a file of their own")
        self._decisions, self._out, self._gold = decisions, out, gold
        corrected = [case for case in cases if case.example.is_correction] + _saved(out, decisions)
        held_out = [case for case in cases if case.example.origin == GOLD] + _saved(gold, decisions)
        self._held_out = _conversations(held_out)
        if gold:
            conversations = _conversations(cases)
            free = sorted(conversations - self._held_out - _conversations(corrected), key=_shuffled)
            wanted = int(gold_share * len(conversations)) - len(self._held_out & conversations)
            self._held_out.update(free[: max(wanted, 0)])
        self._gold_share = gold_share
        answered = {case.key for case in corrected + held_out}
        # With no file for gold labels, a held-out conversation cannot be reviewed.
        self._open = [case for case in cases if case.key not in answered and (gold or not self.is_gold(case))]

    def is_gold(self, case: Case) -> bool:
        return case.conversation in self._held_out

    def waiting(self, only: str | None) -> list[Case]:
        """Each unanswered question once, in a random order that is the same on every run."""
        cases = [case for case in self._open if only in (None, case.example.decision.name)]
        unique: dict[tuple[str, str], Case] = {}
        for case in sorted(cases, key=lambda case: (case.theirs is None, _doubt(case))):
            unique.setdefault(case.key, case)
        return sorted(unique.values(), key=lambda case: _shuffled(case.key))

    def queue(self, waiting: Sequence[Case], edge: EdgeModelProvider, limit: int) -> list[Case]:
        """Disputed and unsure cases first, with gold ones between them. Those stay in random order, to be fair."""
        gold = [case for case in waiting if self.is_gold(case)][:limit]
        others = [case for case in waiting if not self.is_gold(case)]
        unasked = [case for case in others if not case.record][: max(MOST_RANKED, limit) if limit else 0]
        _ask_model([*unasked, *(case for case in gold if not case.record)], edge)
        others = sorted([*unasked, *(case for case in others if case.record)], key=_doubt)
        queue: list[Case] = []
        gold_shown = 0
        while len(queue) < limit and (gold or others):
            gold_is_due = gold_shown + 1 <= self._gold_share * (len(queue) + 1)
            if gold and (gold_is_due or not others):
                queue.append(gold.pop(0))
                gold_shown += 1
            else:
                queue.append(others.pop(0))
        return queue

    def save(self, case: Case, value: Any) -> Path:
        """Saves the headline's right value at once, and says where. Raises ValueError if it is no label."""
        decision = case.example.decision
        output = decision.output(decision.labels({decision.headline: value}))
        value = output[decision.headline]
        agrees_with_teacher = case.theirs == value
        example = replace(
            case.example,
            output=output,
            probabilities=None,
            rationale=case.example.rationale if agrees_with_teacher else None,
            group=case.conversation,
        )
        if self._gold and self.is_gold(case):
            merge_examples(self._gold, [replace(example, origin=GOLD)], self._decisions)
            return self._gold
        if self._out:
            rejected = {decision.headline: case.ours} if case.contradicts_ours(value) else None
            merge_examples(self._out, [replace(example, origin="correction", rejected=rejected)], self._decisions)
            return self._out
        assert case.log and case.record
        LogWriter(case.log).correct(case.record["id"], {decision.headline: value}, self._decisions)
        return case.log


def _saved(path: Path | None, decisions: Decisions) -> list[Case]:
    if not path:
        return []
    check_examples_output(path)
    return [Case(example) for example in read_examples([path], decisions)] if has_content(path) else []


def _ask_model(cases: Sequence[Case], edge: EdgeModelProvider) -> None:
    known = {decision.name for decision in edge.decisions}
    cases = [case for case in cases if case.example.decision.name in known]
    questions = (([case.example.decision.name], case.example.context.model_dump(exclude_none=True)) for case in cases)
    for case, (result,) in zip(cases, edge.classify_batch(questions), strict=True):
        if result.confidence:  # A guess is no answer of ours.
            case.ours, case.confidence = getattr(result.output, case.example.decision.headline), result.confidence


def _conversations(cases: Iterable[Case]) -> set[str]:
    return {case.conversation for case in cases}


def _doubt(case: Case) -> tuple[bool, float]:
    return not case.is_disputed, case.confidence


def _shuffled(value: object) -> bytes:
    return blake2b(ascii(value).encode(), digest_size=8).digest()
