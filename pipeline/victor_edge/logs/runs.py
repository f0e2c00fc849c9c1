"""A transcript's runs, as the outcomes from which a budget is calibrated."""

from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import sha256

from victor_edge.budget.outcomes import Outcome
from victor_edge.logs.transcript import Transcript
from victor_edge.logs.weak_labels import verdict


def runs_in(transcripts: Iterable[Transcript]) -> Iterator[tuple[str, Outcome]]:
    """Each run with an id that stays as its log grows, so that collecting again updates the run and adds no twin."""
    seen: Counter[str] = Counter()
    for transcript in transcripts:
        for key, outcome in _outcomes(transcript):
            name = sha256(ascii((transcript.agent, key)).encode()).hexdigest()[:16]
            seen[name] += 1
            yield f"run-{name}-{seen[name]}", outcome


def _outcomes(transcript: Transcript) -> Iterator[tuple[object, Outcome]]:
    """A benchmark's run is the whole transcript. Elsewhere each turn is one, and only the user can say how it went."""
    agent, task = transcript.agent, transcript.task
    # Conversations without ids may open alike, and then only their files tell them apart.
    conversation = transcript.id or (transcript.group, transcript.file and transcript.file.name)
    if transcript.success is not None or transcript.hit_limit:
        calls = sum(len(turn.tools) for turn in transcript.turns)
        outcome = Outcome(calls, transcript.success, transcript.hit_limit, agent, task)
        yield (conversation, task, calls, transcript.success), outcome
        return
    for place, turn in enumerate(transcript.turns):
        if turn.steps:
            # A fork's copy of a turn is the same run, whichever log is collected first.
            key = (turn.origin, turn.request) if turn.origin else (conversation, place)
            yield key, Outcome(len(turn.tools), verdict(turn, turn.following), agent=agent, task=task)
