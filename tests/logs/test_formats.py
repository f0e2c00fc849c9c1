"""Every fixture but Victor's decision log tells the same short story in its own format."""

import gzip
import itertools
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from victor_edge.files import InputError
from victor_edge.files.examples import read_examples
from victor_edge.logs.conversations import MOST_HELD
from victor_edge.logs.reading import read_logs
from victor_edge.logs.skipped import Skipped
from victor_edge.stages.collect import collect

FIXTURES = Path(__file__).parent / "fixtures"
STORIES = [path for path in sorted(FIXTURES.iterdir()) if "decisions" not in path.name]


def read(*paths):
    found = list(read_logs(paths, skipped := Skipped()))
    assert skipped.lines() == []
    return found


def lines_of(name):
    return (FIXTURES / name).read_text().splitlines(keepends=True)


@pytest.mark.parametrize("path", STORIES, ids=lambda path: path.name)
def test_each_format_gives_the_story(path):
    ((turn,),) = [transcript.turns for transcript in read(path)]
    call, reply = turn.steps
    assert turn.request == "Fix the failing date test"
    assert (call.text, call.tool) == ("I'll run the tests.", "bash")
    assert call.argument_text() == ("" if "victor" in path.name else "pytest -q")
    if "cursor" not in path.name:
        assert call.is_error and "1 failed: test_parse_date" in call.result
    assert turn.reply == reply.text == "The test fails on a missing time zone."


@pytest.mark.parametrize("path", STORIES, ids=lambda path: path.name)
def test_saving_on_windows_changes_nothing(path, tmp_path):
    saved = tmp_path / path.name.upper()
    saved.write_bytes(
        b"\xef\xbb\xbf\r\n"[: 3 if path.suffix != ".jsonl" else 5] + path.read_bytes().replace(b"\n", b"\r\n")
    )
    assert read(tmp_path)[0].turns == read(path)[0].turns


def test_only_victors_llm_teaches():
    found = [(e.decision.name, e.output, e.group, e.origin) for e in read(FIXTURES / "victor-decisions.jsonl")]
    assert found == [
        ("COMPLETION_DETECTION", {"is_complete": True, "phase": "done"}, "session_7", "victor_llm"),
        ("STAGE_TRANSITION", {}, "session_7", None),
        ("ERROR_CLASSIFICATION", {}, "session_7", None),
        ("CONTINUATION_ACTION", {}, "session_7", None),
    ]


def test_a_session_runs_on_through_rotated_files(tmp_path):
    lines = lines_of("victor-usage.jsonl")
    (tmp_path / "usage.2.jsonl.gz").write_bytes(gzip.compress("".join(lines[:2]).encode()))
    (tmp_path / "usage.1.jsonl.gz").write_bytes(gzip.compress("".join(lines[2:4]).encode()))
    (tmp_path / "usage.jsonl").write_text("".join(lines[4:]))
    assert [found.turns for found in read(tmp_path)] == [read(FIXTURES / "victor-usage.jsonl")[0].turns]


def test_a_sub_agent_has_its_own_transcript_in_its_parents_group(tmp_path):
    lines = lines_of("claude-code.jsonl")
    side = [line.replace('"isSidechain": false', '"isSidechain": true') for line in lines]
    (tmp_path / "log.jsonl").write_text("".join(line for pair in zip(lines, side, strict=True) for line in pair))
    main, sub_agent = read(tmp_path)
    assert main.turns == sub_agent.turns and len(main.turns[0].steps) == 2
    assert main.group == sub_agent.group == "s-1"


def test_a_conversation_too_long_to_hold_comes_in_parts(tmp_path):
    (tmp_path / "log.jsonl").write_text("".join(lines_of("victor-usage.jsonl")[4:5] * (MOST_HELD + 100)))
    parts = read(tmp_path)
    assert [part.group for part in parts] == ["s-6", "s-6"]
    assert sum(len(turn.steps) for part in parts for turn in part.turns) == MOST_HELD + 100


def test_bad_lines_are_skipped_and_named(tmp_path):
    lines = lines_of("claude-code.jsonl")
    (log := tmp_path / "log.jsonl").write_text("".join(['{"type": "us\n', *lines, '{"level": "info"}\n', "[" * 9999]))
    (tmp_path / "cut.json").write_text('{\n"messages": [\n')
    (tmp_path / "cut.jsonl.gz").write_bytes(gzip.compress(b"{}" * 99)[:-9])
    (transcript,) = read_logs([tmp_path], skipped := Skipped())
    assert len(transcript.turns[0].steps) == 2
    places = [tmp_path / "cut.json", tmp_path / "cut.jsonl.gz", *(f"{log}:{n}" for n in (1, 12, 13))]
    assert [problem.partition(": ")[0] for problem in skipped.files + skipped.named] == list(map(str, places))


def test_every_file_that_gives_nothing_is_named_before_any_line(tmp_path):
    (tmp_path / "a.jsonl").write_text("".join(lines_of("claude-code.jsonl")) + '{"level": "info"}\n' * 30)
    barren = {
        **{f"unknown-{n}.jsonl": '{"level": "info"}\n' * 30 for n in range(12)},
        "bookkeeping.jsonl": "".join(lines_of("claude-code.jsonl")[:3]),
        "empty.json": "",
        "no-messages.json": '{"messages": []}',
        "chat.jsonl.bz2": "BZh",
        "opencode.db": "SQLite",
    }
    for name, text in barren.items():
        (tmp_path / name).write_text(text)
    assert len(list(read_logs([tmp_path], skipped := Skipped()))) == 1
    assert all(name in "".join(skipped.lines()[: len(barren)]) for name in barren)
    assert (len(skipped.files), skipped.count) == (len(barren), 30)


def test_a_long_reading_shows_its_progress(monkeypatch, capsys):
    monkeypatch.setattr("victor_edge.logs.progress.time.monotonic", itertools.count(step=10).__next__)
    list(read_logs(STORIES[:2], Skipped(), progress=True))
    assert "Reading file 2 of 2" in capsys.readouterr().err


def test_real_logs_are_read_whole(shared):
    paths = [path for path in (shared / "formats").iterdir() if "sources" not in path.name]
    for path in [*paths, shared / "victor/usage.sample.jsonl"]:
        transcripts = read(path)
        assert transcripts and all(any(turn.request and turn.tools for turn in t.turns) for t in transcripts)


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=9) | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "role"]), inner),
    max_leaves=4,
)


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@settings(max_examples=400)
@given(path=st.sampled_from(sorted([*FIXTURES.iterdir(), *FIXTURES.parent.glob("cases/*.json*")])), data=st.data())
def test_a_damaged_log_gives_valid_examples_or_a_clear_error(path, data, tmp_path_factory):
    texts = path.read_text().splitlines() if path.suffix == ".jsonl" else [path.read_text()]
    records = [json.loads(text) for text in texts]
    for _ in range(data.draw(st.integers(1, 3))):
        holder, key = data.draw(st.sampled_from(list(slots(records))))
        if isinstance(holder, dict) and data.draw(st.booleans()):
            del holder[key]
        else:
            holder[key] = data.draw(JUNK)
    folder = tmp_path_factory.mktemp("fuzz")
    (folder / path.name).write_text("".join(json.dumps(record) + "\n" for record in records))
    try:
        counts = collect([folder / path.name], folder / "out.jsonl", outcomes=folder / "runs.jsonl")
    except InputError as error:
        assert "found no conversation" in str(error)
    else:
        assert len(list(read_examples([folder / "out.jsonl"]))) == counts.total.examples


def test_an_unknown_role_is_named_and_not_taken_for_the_hosts(tmp_path):
    (tmp_path / "chat.json").write_text(
        '[{"role": " User", "content": "Hi"}, {"role": "asistant", "content": "Hello"}]'
    )
    (transcript,) = read_logs([tmp_path], skipped := Skipped())
    assert transcript.turns[0].request == "Hi"
    assert skipped.named[0].endswith("item 2: unknown role 'asistant'; did you mean 'assistant'?")


@pytest.mark.parametrize(
    ("name", "word"), [("gemini-cli.json", "gemini"), ("mini-swe-agent.traj.json", "user"), ("pi.jsonl", "message")]
)
def test_a_message_of_an_unknown_kind_is_read_or_named(tmp_path, name, word):
    text = (FIXTURES / name).read_text()
    (tmp_path / name).write_text(re.sub(f'(: ?"{word})"', r'\1s"', text))
    (clean,) = read_logs([FIXTURES / name], Skipped())
    skipped = Skipped()
    found = [transcript.turns for transcript in read_logs([tmp_path], skipped)]
    assert found == [clean.turns] or f"did you mean {word!r}" in skipped.lines()[0]


def test_a_reward_may_be_saved_as_text(tmp_path):
    (tmp_path / "runs.json").write_text('{"reward": "1.0", "traj": [{"role": "user", "content": "Hi"}]}')
    assert [found.success for found in read_logs([tmp_path], Skipped())] == [True]
