"""From files and folders to transcripts and examples, as a stream. What cannot be read is skipped and named."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from victor_edge.decision_log.records import FORMAT, log_examples
from victor_edge.decisions import BUILT_IN, Decisions
from victor_edge.decisions.names import explain
from victor_edge.files import InputError
from victor_edge.files.examples import Example
from victor_edge.files.lines import read_lines
from victor_edge.logs.conversations import Conversations
from victor_edge.logs.finding import find_logs
from victor_edge.logs.forks import SeenTurns
from victor_edge.logs.formats import read_record, replayed
from victor_edge.logs.progress import Progress
from victor_edge.logs.records import read_records
from victor_edge.logs.skipped import Skipped
from victor_edge.logs.transcript import Transcript

__all__ = ["Skipped", "read_logs", "refuse_as_output"]

_OUR_FORMAT = re.compile(rb'"format": ?"%b"' % FORMAT.encode())


def read_logs(
    paths: Iterable[Path],
    skipped: Skipped,
    *,
    redact: bool = True,
    decisions: Decisions = BUILT_IN,
    leave_out: Collection[Path] = (),
    progress: bool = False,
) -> Iterator[Transcript | Example]:
    """`progress` shows on standard error how far a long reading has come."""
    logs = find_logs(paths, skipped, leave_out)
    with closing(SeenTurns()) as seen, closing(Progress(sum(map(len, logs)), progress)) as meter:
        for files in logs:
            for found in _read_log(files, Conversations(files[0], redact, decisions), skipped, meter):
                if isinstance(found, Transcript):
                    seen.set_aside_copies(found)
                if isinstance(found, Example) or found.turns:
                    yield found


def refuse_as_output(output: Path, inputs: Iterable[Path]) -> None:
    if output.resolve() in {path.resolve() for path in inputs}:
        raise InputError(f"{output}: this file is named twice; give the output a name of its own")


def _read_log(
    files: list[Path], log: Conversations, skipped: Skipped, progress: Progress
) -> Iterator[Transcript | Example]:
    named_before = len(skipped.files)
    for path in files:
        log.file = path
        problems, found_before = Skipped(), log.found()
        yield from _read_our_log(log, problems) if _is_our_log(path) else _read_file(log, problems, progress)
        progress.files_done += 1
        if log.found() > found_before:
            skipped.extend(problems)
        else:
            skipped.files += problems.named[:1]
    # One file of several, such as an event that holds a result, need not add a step.
    if not log.found() and len(skipped.files) == named_before:
        skipped.files.append(f"{files[-1]}: it holds no conversation")
    yield from log.release(everything=True)


def _read_file(log: Conversations, skipped: Skipped, progress: Progress) -> Iterator[Transcript | Example]:
    for place, record in replayed(read_records(log.file, skipped, progress)):
        try:
            read_record(record, log)
        except ValueError as error:
            skipped.add(f"{log.file}{place}: {explain(error)}")
        if log.is_full():
            yield from log.release()


def _is_our_log(path: Path) -> bool:
    """A kill may have torn its first line. It is read twice, so it cannot come through a pipe."""
    start = (line for _, line in islice(read_lines(path), 3)) if path.is_file() else ()
    try:
        return any(_OUR_FORMAT.search(line, 0, 100) for line in start)
    except InputError:
        return False


def _read_our_log(log: Conversations, skipped: Skipped) -> Iterator[Transcript | Example]:
    def skip(number: int, why: str) -> None:
        skipped.add(f"{log.file}:{number}: {why}")

    try:
        for example in log_examples(log.file, log.decisions, skip):
            log.examples.append(example)
            yield from log.release()
    except InputError as error:
        skipped.add(str(error))
