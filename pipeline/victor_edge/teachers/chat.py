"""A chat model as a teacher: it reasons, then labels."""

import json
import threading
from collections import Counter
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial
from typing import Any

from victor_edge.decisions.base import Decision
from victor_edge.files import InputError
from victor_edge.llm.clients import Client, Request, connect
from victor_edge.llm.clients.failures import Busy, Failure, Refused, Unreachable
from victor_edge.llm.probabilities import from_votes
from victor_edge.llm.prompt import ParsedReply, Prompt, show
from victor_edge.teachers import Query, TeacherLabel
from victor_edge.teachers.cache import AnswerCache
from victor_edge.teachers.settings import TeacherSettings
from victor_edge.teachers.throttle import Throttle

_VOTING_TEMPERATURE = 0.8
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.5, 30.0
_BYTES_PER_TOKEN = 3.5
_RATIONALE_TOKENS = 50
_FRAMING_TOKENS = 500
"""Room for what a server adds to a prompt."""


class ChatTeacher:
    def __init__(self, settings: TeacherSettings, answers: AnswerCache) -> None:
        self.name = str(settings.teacher)
        self._settings, self._answers = settings, answers
        self._throttle = Throttle(settings.max_cost)
        self._counts: Counter[str] = Counter()
        self._problems: Counter[str] = Counter()
        self._lock = threading.Lock()

    def teach(self, queries: Sequence[Query]) -> Generator[TeacherLabel | None, None, None]:
        """A lesson for each query, in order; None where it failed, or the money ran out."""
        try:
            client = connect(self._settings.kind, self._settings.base_url)
        except Failure as error:
            raise InputError(f"{self.name}: {error}") from None
        pool = ThreadPoolExecutor(self._settings.concurrency)
        with closing(client):
            try:
                for teacher_label in pool.map(partial(self._label, client), queries):
                    if self._throttle.fatal:
                        raise InputError(f"{self.name}: {self._throttle.fatal}. Answers so far are cached")
                    yield teacher_label
            finally:
                # Requests under way are paid for, so they finish and reach the cache.
                self._throttle.stop("interrupted")
                pool.shutdown(cancel_futures=True)
        if self._problems and not (self._counts["answers"] or self._counts["cached answers"]):
            raise InputError(f"{self.name}: no usable answer: {self._problems.most_common(1)[0][0]}")

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {**self._counts, "dollars": round(self._throttle.spent, 4), **self._prices()}
        if self._problems:
            summary["failures"] = dict(self._problems.most_common(5))
        if self._throttle.capped:
            summary["stopped"] = f"at max_cost, ${self._settings.max_cost:g}; raise it, or run again to go on"
        return summary

    def estimate(self, queries: Sequence[Query]) -> dict[str, Any]:
        requests, read, written, worst = 0, 0.0, 0.0, 0.0
        for query in queries:
            form, request = self._request(query)
            unpaid = sum(self._answers.get(self._key(request, vote)) is None for vote in range(self._settings.votes))
            requests += unpaid
            read += unpaid * _size(request) / _BYTES_PER_TOKEN
            written += unpaid * (form.answer_chars / _BYTES_PER_TOKEN + _RATIONALE_TOKENS)
            worst += unpaid * self._worst_cost(request)
        return {
            "requests": requests,
            "tokens, about": f"{read:,.0f} in, {written:,.0f} out",
            "dollars, about": round(self._settings.cost(read, written), 4),
            "dollars, at most": round(worst, 4),
            "max_cost": self._settings.max_cost,
            **self._prices(),
        }

    def _label(self, client: Client, query: Query) -> TeacherLabel | None:
        form, request = self._request(query)
        votes = [filled for n in range(self._settings.votes) if (filled := self._vote(client, form, request, n))]
        if not votes:
            return None
        probabilities = from_votes(query.decisions, [vote.labels for vote in votes])
        typical = max(votes, key=lambda vote: sum(probabilities[name][label] for name, label in vote.labels.items()))
        return TeacherLabel(probabilities, soft=len(votes) > 1, rationale=typical.rationale)

    def _vote(self, client: Client, form: Prompt, request: Request, number: int) -> ParsedReply | None:
        key = self._key(request, number)
        if saved := self._answers.get(key):
            self._count(self._counts, "cached answers")
            self._throttle.record(None)
            return ParsedReply(*saved)
        try:
            filled = self._ask(client, form, request)
        except Failure as error:
            self._count(self._problems, str(error))
            self._throttle.record(str(error))
            return None
        if filled:
            self._answers.put(key, filled)
            self._count(self._counts, "answers")
            self._throttle.record(None)
        return filled

    def _ask(self, client: Client, form: Prompt, request: Request) -> ParsedReply | None:
        """None once the run has to stop."""
        worst, attempts = self._worst_cost(request), 0
        while self._throttle.reserve(worst):
            cost = worst  # Unless the server says what it charged, or plainly did no work.
            try:
                reply = client.ask(request, self._settings.timeout)
                cost = self._settings.cost(*reply.usage) if reply.usage else worst
                return form.read(reply)
            except Failure as error:
                cost *= error.billable
                self._recover(error, attempts := attempts + 1)
            finally:
                self._throttle.settle(worst, cost)
        return None

    def _recover(self, error: Failure, attempts: int) -> None:
        """Prepares another attempt, stops the run, or raises the error to give up on this request alone."""
        last = attempts > self._settings.retries
        if isinstance(error, Refused) or (last and isinstance(error, Unreachable)):
            self._throttle.stop(str(error))
        elif not isinstance(error, Busy):
            raise error
        elif error.wait and error.wait > self._settings.timeout:
            self._throttle.stop(f"the server asks for a wait of {error.wait:.0f} s ({error})")
        else:
            backoff = 0 if last else min(_FIRST_WAIT_SECONDS * 2 ** (attempts - 1), _LONGEST_WAIT_SECONDS)
            self._throttle.pause(error.wait if error.wait and error.wait > 0 else backoff)
            if last:
                raise error

    def _request(self, query: Query) -> tuple[Prompt, Request]:
        form, settings = _form(tuple(query.decisions)), self._settings
        temperature = _VOTING_TEMPERATURE if settings.votes > 1 and settings.kind == "ollama" else 0.0
        user = show(query.context)
        return form, Request(settings.model, form.system, user, form.schema, settings.max_tokens, temperature)

    def _key(self, request: Request, vote: int) -> object:
        """Without `max_tokens`: raising it to mend truncated answers must not void the whole ones."""
        return self.name, self._settings.base_url, request._replace(max_tokens=0), vote

    def _worst_cost(self, request: Request) -> float:
        """No token is shorter than a byte."""
        return self._settings.cost(_size(request) + _FRAMING_TOKENS, request.max_tokens)

    def _prices(self) -> dict[str, str]:
        prices = self._settings.prices
        assumed = None in (self._settings.input_price, self._settings.output_price)
        note = " (assumed; set input_price and output_price)" if assumed else ""
        return {"prices": f"${prices[0]:g} in, ${prices[1]:g} out for a million tokens{note}"} if any(prices) else {}

    def _count(self, counter: Counter[str], what: str) -> None:
        with self._lock:
            counter[what] += 1


@cache
def _form(decisions: tuple[Decision, ...]) -> Prompt:
    return Prompt(decisions, rationale=True)


def _size(request: Request) -> int:
    return len(f"{request.system}{request.user}{json.dumps(request.schema)}".encode())
