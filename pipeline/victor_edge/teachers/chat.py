"""A chat model as a teacher: it reasons, then labels."""

import json
import threading
from collections import Counter
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from victor_edge.decisions import BUILT_IN
from victor_edge.decisions.base import Decision
from victor_edge.files import InputError
from victor_edge.llm.clients import CLOUDS, Client, Request, connect
from victor_edge.llm.clients.failures import Busy, Failure, Refused, Unreachable
from victor_edge.llm.excerpt import show, show_within
from victor_edge.llm.probabilities import from_votes
from victor_edge.llm.prompt import RATIONALE_TOKENS, ParsedReply, Prompt, system_message
from victor_edge.teachers import Query, TeacherLabel
from victor_edge.teachers.cache import AnswerCache
from victor_edge.teachers.settings import TeacherSettings
from victor_edge.teachers.throttle import Throttle

_VOTING_TEMPERATURE = 0.8
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.5, 30.0
_FIRST_MAX_TOKENS, _LAST_MAX_TOKENS = 2048, 32_768
_BYTES_PER_TOKEN = 3.5
_FRAMING_TOKENS = 500
"""Room for what a server adds to a prompt."""


class _Usage(NamedTuple):
    """What one query is expected to take."""

    requests: int
    read: float
    written: float
    worst_cost: float


class ChatTeacher:
    def __init__(self, settings: TeacherSettings, answers: AnswerCache) -> None:
        self.name = str(settings.teacher)
        self._settings, self._answers = settings, answers
        self._max_tokens = settings.max_tokens or _FIRST_MAX_TOKENS
        self._window: int | None = None
        self._throttle = Throttle(settings.max_cost)
        self._counts: Counter[str] = Counter()
        self._problems: Counter[str] = Counter()
        self._lock = threading.Lock()

    def teach(self, queries: Sequence[Query]) -> Generator[TeacherLabel | None, None, None]:
        settings = self._settings
        try:
            client = connect(settings.kind, settings.base_url, settings.api_key_env)
        except Failure as error:
            raise InputError(f"{self.name}: {error}") from None
        with closing(client), ThreadPoolExecutor(settings.concurrency) as pool:
            self._window = client.window(settings.model, settings.timeout)
            try:
                for teacher_label in pool.map(partial(self._label, client), queries):
                    if self._throttle.fatal:
                        raise InputError(f"{self.name}: {self._throttle.fatal}. Answers so far are cached")
                    yield teacher_label
            except BaseException:
                # Requests under way are paid for, so they finish and reach the cache.
                self._throttle.stop("interrupted")
                pool.shutdown(cancel_futures=True)
                raise
        if self._problems and not self._counts:
            raise InputError(f"{self.name}: no usable answer: {self._problems.most_common(1)[0][0]}")

    def summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {**self._counts, "dollars": round(self._throttle.spent, 4), **self._prices()}
        if self._problems:
            summary["failures"] = dict(self._problems.most_common(5))
        if self._throttle.capped:
            summary["stopped"] = self._throttle.capped
        return summary

    def estimate(self, check: Sequence[Query], queries: Sequence[Query]) -> dict[str, Any]:
        usages = [self._usage(query) for query in [*check, *queries]]
        costs = [self._settings.cost(usage.read, usage.written) for usage in usages]
        # A request is sent only while its worst case still fits under the cap.
        covered = [
            not usage.requests or spent + usage.worst_cost / usage.requests <= self._settings.max_cost
            for usage, spent in zip(usages, accumulate(costs, initial=0.0), strict=False)
        ][len(check) :]
        read, written = sum(usage.read for usage in usages), sum(usage.written for usage in usages)
        return {
            "requests": sum(usage.requests for usage in usages),
            "tokens, about": f"{read:,.0f} in, {written:,.0f} out",
            "dollars, about": round(sum(costs), 4),
            **({"of which the check": round(sum(costs[: len(check)]), 4)} if check else {}),
            "dollars, at most": round(sum(usage.worst_cost for usage in usages), 4),
            "max_cost": self._settings.max_cost,
            "max_cost covers": f"about {sum(covered):,} moments ({fmean(covered or [1]):.0%})",
            **self._prices(),
        }

    def _usage(self, query: Query) -> _Usage:
        prompt, request = self._request(query)
        unpaid = sum(self._saved(prompt, request, vote) is None for vote in range(self._settings.votes))
        written = prompt.answer_chars / _BYTES_PER_TOKEN + RATIONALE_TOKENS
        read = _size(request) / _BYTES_PER_TOKEN
        return _Usage(unpaid, unpaid * read, unpaid * written, unpaid * self._worst_cost(request))

    def _label(self, client: Client, query: Query) -> TeacherLabel | None:
        replies = [self._vote(client, query, number) for number in range(self._settings.votes)]
        votes = [reply for reply in replies if reply]
        if not votes:
            return None
        probabilities = from_votes(query.decisions, [vote.labels for vote in votes])
        typical = max(votes, key=lambda vote: sum(probabilities[name][label] for name, label in vote.labels.items()))
        return TeacherLabel(probabilities, soft=len(votes) > 1, rationale=typical.rationale)

    def _vote(self, client: Client, query: Query, number: int) -> ParsedReply | None:
        prompt, request = self._request(query)
        saved = self._saved(prompt, request, number)
        if saved:
            self._count(self._counts, "cached answers")
            self._throttle.record(None)
            return ParsedReply(*saved)
        try:
            fitted = request._replace(user=show_within(query.context, prompt.room_in(self._window)))
            parsed = self._ask(client, prompt, fitted)
        except Refused as error:
            self._throttle.stop(str(error))
            return None
        except Failure as error:
            self._count(self._problems, str(error))
            self._throttle.record(str(error))
            return None
        if parsed:
            self._answers.put(self._key(request, number), parsed)
            self._count(self._counts, "answers")
            self._throttle.record(None)
        return parsed

    def _ask(self, client: Client, prompt: Prompt, request: Request) -> ParsedReply | None:
        """None once the run has to stop."""
        attempts = 0
        while True:
            request = request._replace(max_tokens=self._max_tokens)
            reserved = self._worst_cost(request)
            if not self._throttle.reserve(reserved):
                return None
            cost = reserved  # Unless the server says what it charged, or plainly did no work.
            try:
                reply = client.ask(request, self._settings.timeout)
                cost = self._settings.cost(*reply.usage) if reply.usage else reserved
                if not reply.out_of_tokens or self._settings.max_tokens or request.max_tokens >= _LAST_MAX_TOKENS:
                    return prompt.read(reply)
                self._max_tokens = max(self._max_tokens, 4 * request.max_tokens)
            except Failure as error:
                cost *= error.billable
                attempts += 1
                self._recover(error, attempts)
            finally:
                self._throttle.settle(reserved, cost)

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
        prompt, settings = teacher_prompt(tuple(query.decisions)), self._settings
        temperature = _VOTING_TEMPERATURE if settings.votes > 1 and settings.kind == "ollama" else 0.0
        request = Request(settings.model, prompt.system, show(query.context), prompt.schema, self._max_tokens)
        return prompt, request._replace(temperature=temperature, effort=settings.effort)

    def _saved(self, prompt: Prompt, request: Request, vote: int) -> Any:
        """An answer that was paid for before, under today's instructions or those of version 0.2."""
        earlier = request._replace(system=_earlier_instructions(prompt))
        return self._answers.get(self._key(request, vote)) or self._answers.get(self._key(earlier, vote))

    def _key(self, request: Request, vote: int) -> object:
        """Without `max_tokens`: raising it to mend truncated answers must not void the whole ones."""
        fields = request._replace(max_tokens=0)
        return self.name, self._settings.base_url, fields if request.effort else fields[:-1], vote

    def _worst_cost(self, request: Request) -> float:
        """No token is shorter than a byte."""
        return self._settings.cost(_size(request) + _FRAMING_TOKENS, request.max_tokens)

    def _prices(self) -> dict[str, str]:
        prices = self._settings.prices
        assumed = None in (self._settings.input_price, self._settings.output_price)
        note = " (assumed; set input_price and output_price)" if assumed else ""
        shown = any(prices) or self._settings.kind in CLOUDS
        return {"prices": f"${prices[0]:g} in, ${prices[1]:g} out for a million tokens{note}"} if shown else {}

    def _count(self, counter: Counter[str], what: str) -> None:
        with self._lock:
            counter[what] += 1


@cache
def teacher_prompt(decisions: tuple[Decision, ...]) -> Prompt:
    return Prompt(decisions, rationale=True)


@cache
def _earlier_instructions(prompt: Prompt) -> str:
    """The cache knows a question only by the hash of its words, so finding an old answer takes the old words."""
    earlier = json.loads(Path(__file__).with_name("prompt_v1.json").read_text(encoding="utf-8"))
    reworded = earlier["guides"].keys() if prompt.decisions[0] in BUILT_IN else {"rationale"}
    guides = {name: earlier["guides"][name] if name in reworded else guide for name, guide in prompt.guides.items()}
    return system_message(earlier["preamble"], guides)


def _size(request: Request) -> int:
    return len(f"{request.system}{request.user}{json.dumps(request.schema)}".encode())
