"""The one place that decides what to do about a loop or an early stop."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from victor_edge.decisions.history import WINDOW
from victor_edge.decisions.names import explain
from victor_edge.decisions.result import DecisionResult
from victor_edge.files import InputError
from victor_edge.guard import progress
from victor_edge.guard.advice import NUDGES, STOP, STOP_LOOP, WARN_OF_LOOP, WARNING, Advice, acting
from victor_edge.guard.options import LONG_REPLY, GuardOptions
from victor_edge.logs.injected import NOTICE
from victor_edge.logs.turn import Notice, Turn
from victor_edge.runtime.provider import EdgeModelProvider, logger

Tools = Sequence[Any] | bool | None
"""The agent's tools, in any form: only whether it has some matters."""

_SHORTEST_LOOP = 3
"""Rounds. An agent gets as many after each warning to change its approach."""
_WARNINGS = 2
_WARNING_LASTS = 20
"""Rounds. A later loop is a new one, and gets its own warnings."""
_LAST_MESSAGES = 130
_QUESTION_MARKS = ("?", "？", "؟")


class _Asker(NamedTuple):
    """Asks the model about one conversation."""

    edge: EdgeModelProvider
    shadow: bool
    conversation_id: str | None
    timeout_ms: float | None

    def ask(self, decision: str, context: dict[str, Any], unguarded: object) -> DecisionResult | Advice:
        """The model's answer or, where there is none to act on, the advice to do nothing."""
        if self.conversation_id:
            context = context | {"conversation_id": self.conversation_id}
        if self.shadow:
            self.edge.shadow(decision, context, unguarded)
            return Advice("none", "Shadow mode only logs.")
        result = self.edge.classify_sync(decision, context, self.timeout_ms)
        if result.source == "heuristic" or result.late:
            return Advice("none", "The model gave no answer to act on.", error=result.error)
        return result


class Guard:
    """Advises on an agent's conversation. Keywords are `GuardOptions`.

    It keeps no state but what the messages hold, so one instance serves any number of conversations at once.
    """

    def __init__(self, edge: EdgeModelProvider | None = None, **options: Any) -> None:
        self.options = GuardOptions.parse(options, "Guard")
        self.edge = edge or EdgeModelProvider()
        if self.options.shadow and not self.edge.settings.log:
            raise InputError("shadow mode writes to the decision log; turn on the `log` setting")

    def check(self, messages: Iterable[Any], tools: Tools = None, conversation_id: str | None = None) -> Advice:
        """Call it after each round's tool results, and after a reply that calls no tool. It never raises.

        Without `tools`, the agent is taken to have some if it called one for the latest request.
        """
        try:
            return self.advise(self.read(messages), tools, conversation_id)
        except Exception as error:
            logger.warning("guard: %s; giving no advice", explain(error))
            return Advice("none", "The conversation could not be judged.", error=explain(error))

    async def acheck(self, messages: Iterable[Any], tools: Tools = None, conversation_id: str | None = None) -> Advice:
        """`check`, off the event loop."""
        import asyncio  # Loaded already wherever this runs; other programs save its 20 ms.

        try:
            return await asyncio.to_thread(self.check, messages, tools, conversation_id)
        except RuntimeError as error:  # The host's thread pool is shut down.
            return Advice("none", "The conversation could not be judged.", error=str(error))

    def read(self, messages: Iterable[Any]) -> Turn:
        """As much of the latest turn as the advice depends on. Raises ValueError for what is no list of messages."""
        from victor_edge.logs.messages import latest_turn  # Here, to keep `import victor_edge` fast.

        if isinstance(messages, str | bytes | dict) or not isinstance(messages, Iterable):
            raise ValueError("expected a list of messages")
        listed = list(messages)
        turn = latest_turn(listed, last=_LAST_MESSAGES)
        # Only `max_repeats` looks further back, and only at a call that keeps coming.
        if len(listed) > _LAST_MESSAGES and progress.comes_back(turn):
            return latest_turn(listed, last=len(listed))
        return turn

    def advise(
        self,
        turn: Turn,
        tools: Tools = None,
        conversation_id: str | None = None,
        timeout_ms: float | None = None,
    ) -> Advice:
        """The advice at the end of a turn that has been read."""
        if turn.interrupted or not (turn.steps[turn.resumed_at :] or turn.ended_empty):
            return Advice("none", "It is the agent's turn.")
        if turn.notices and turn.notices[-1].place == len(turn.steps):
            return Advice("none", "The agent has done nothing since the last notice.")
        asker = _Asker(self.edge, self.options.shadow, conversation_id, timeout_ms)
        if not turn.ended_empty and turn.steps[-1].tool:
            return self._after_calls(turn, asker)
        if not (turn.tools if tools is None else tools):
            return Advice("none", "The agent has no tools.")
        return self._after_reply(turn, asker)

    def replay(self, turn: Turn, tools: Tools = None) -> Iterator[tuple[int, Advice]]:
        """The advice after each round of a logged turn, with the place of the round's last step.

        It starts after the user's last "continue", and ends at a stop. The agent is taken to have ignored each notice.
        """
        notices: list[Notice] = []
        ends = [*progress.round_starts(turn.steps)[1:], len(turn.steps)]
        sent_back = {place for place, _ in turn.notices}
        for end in ends:
            is_last = end == len(turn.steps)
            # Other text in mid-turn came with more of the same response, so no host saw it as a reply.
            if end <= turn.resumed_at or not (turn.steps[end - 1].tool or is_last or end in sent_back):
                continue
            so_far = replace(turn, steps=turn.steps[:end], notices=notices, ended_empty=False)
            so_far.interrupted = turn.interrupted and not turn.steps[end - 1].tool
            advice = self.advise(so_far, tools)
            yield end - 1, advice
            if advice.action == "stop":
                return
            if advice.message:
                notices.append(Notice(end, advice.message.removeprefix(NOTICE).strip()))
        if turn.ended_empty:
            yield len(turn.steps) - 1, self.advise(replace(turn, notices=notices), tools)

    def _after_calls(self, turn: Turn, asker: _Asker) -> Advice:
        if not self.options.guard_loops:
            return Advice("none", "Loops are not guarded.")
        if progress.ignores_stop(turn) and not asker.shadow:
            return acting("stop", STOP_LOOP, "The agent went on after it was stopped.", 1.0)
        starts = progress.round_starts(turn.steps)
        if any(step.result is None for step in turn.steps[starts[-1] :]):
            return Advice("none", "The calls have no results yet.")
        most = self.options.max_repeats
        if not asker.shadow and progress.is_repeated(turn, most):
            return acting("stop", STOP_LOOP, f"One call got the same result {most} times.", 1.0)
        return self._judge_loop(turn, starts, asker)

    def _judge_loop(self, turn: Turn, starts: list[int], asker: _Asker) -> Advice:
        """Warns first. The model's word alone never ends a run: the last rounds must only repeat earlier ones."""
        if len(starts) < _SHORTEST_LOOP:
            return Advice("none", "There are too few steps for a loop.")
        last_rounds, oldest = starts[-_SHORTEST_LOOP], starts[-_WARNING_LASTS:][0]
        warnings = [place for place in progress.notice_places(turn, WARNING) if place >= oldest]
        if warnings and warnings[-1] > last_rounds:
            return Advice("none", "The agent was warned just now.")
        result = asker.ask("LOOP_DETECTION", {"steps": turn.steps[-WINDOW:]}, unguarded=False)
        if isinstance(result, Advice):
            return result
        confidence = result.confidence
        if not result.output.is_loop:
            return Advice("none", "The agent makes progress.", confidence)
        if result.unsure or confidence < self.options.warn_threshold:
            return Advice("none", "It may be a loop, but the model is not sure enough.", confidence)
        loop = f"The agent is in a loop ({result.output.loop_type})"
        if len(warnings) < _WARNINGS:
            return acting("warn", WARN_OF_LOOP, f"{loop}.", confidence)
        if any(step.shows_live_job() and not step.is_error for step in turn.steps[last_rounds:]):
            return Advice("none", "The agent has been warned, but may be waiting for a job.", confidence)
        if confidence >= self.options.stop_threshold and progress.only_repeats(turn.steps, last_rounds):
            return acting("stop", STOP_LOOP, f"{loop}, after {_WARNINGS} warnings.", confidence)
        return Advice("none", "The agent has been warned, and may still get somewhere.", confidence)

    def _after_reply(self, turn: Turn, asker: _Asker) -> Advice:
        reply = "" if turn.ended_empty else turn.reply or ""
        if progress.notice_places(turn, STOP):
            return Advice("none", "The run has been stopped.")
        if turn.notices and turn.notices[-1].place == len(turn.steps) - bool(reply):
            return Advice("none", "An agent that answers a notice without a call means it.")
        if reply.rstrip("*_ \n").endswith(_QUESTION_MARKS):
            return Advice("none", "The question is the user's to answer.")
        talk = [step for step in turn.steps[turn.resumed_at :][-_SHORTEST_LOOP:] if not step.tool]
        if self.options.guard_loops and len(talk) == _SHORTEST_LOOP:
            advice = self._judge_loop(turn, progress.round_starts(turn.steps), asker)
            if advice.message:
                return advice
        if progress.nudges_given(turn) >= self.options.max_nudges:
            return Advice("none", "No nudges are left.")
        return self._judge_reply(reply, turn.request, asker)

    def _judge_reply(self, reply: str, request: str, asker: _Asker) -> Advice:
        context = {"response": reply, "user_message": request or None}
        result = asker.ask("CONTINUATION_ACTION", context, unguarded="finish")
        if isinstance(result, Advice):
            return result
        if result.output.action not in NUDGES:
            return Advice("none", result.output.reason, result.confidence)
        threshold = self.options.nudge_threshold
        if len(reply) > LONG_REPLY:
            threshold = max(threshold, self.options.long_nudge_threshold)
        if result.unsure or result.confidence < threshold:
            return Advice("none", "It may be an early stop, but the model is not sure enough.", result.confidence)
        return acting("nudge", NUDGES[result.output.action], result.output.reason, result.confidence)
