import sqlite3
from contextlib import closing

import pytest

from victor_edge.budget import BudgetSignalReader, ToolSignal


def connect(path):
    return closing(sqlite3.connect(path, isolation_level=None))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_sessions_are_counted_and_an_idle_database_is_left_as_it_was(victor_db):
    before = contents(victor_db.parent)
    signals = BudgetSignalReader(victor_db).read()
    assert (signals.sessions, signals.failed_sessions, signals.mean_reward) == (100, 75, 0.5)
    assert signals.tools == (ToolSignal("grep", 0.6, 80, 70),)
    assert contents(victor_db.parent) == before


def test_the_live_tables_replace_the_legacy_one(victor_db):
    with connect(victor_db) as db:
        db.executescript("""
            INSERT INTO rl_q_value VALUES ('tool_selector', 'read', 'select', 0.8, 40),
                ('tool_selector', 'read', 'edit', 0.9, 40), ('other', 'write', 'select', 0.1, 9),
                ('tool_selector', 'broken', 'select', NULL, 9);
            INSERT INTO rl_task_stat VALUES ('tool_selector', 'read', 'success_count', 35.0);
        """)
    assert BudgetSignalReader(victor_db).read().tools == (ToolSignal("read", 0.8, 40, 35),)


def test_only_what_is_committed_is_read_while_victor_writes(victor_db):
    with connect(victor_db) as db:
        db.execute("INSERT INTO decision_outcome VALUES (NULL, 'committed', 1, 0)")
        db.execute("BEGIN IMMEDIATE")
        db.execute("INSERT INTO decision_outcome VALUES (NULL, 'pending', 1, 0)")
        assert BudgetSignalReader(victor_db).read().sessions == 101
        db.execute("COMMIT")
        assert BudgetSignalReader(victor_db).read().sessions == 102


def test_every_table_is_optional_and_any_name_will_do(tmp_path):
    path = tmp_path / "what? 100% #1.db"
    with connect(path) as db:
        db.execute("CREATE TABLE other (x)")
    signals = BudgetSignalReader(path).read()
    assert (signals.sessions, signals.tools, signals.problems) == (0, (), ())


@pytest.mark.parametrize("lock", ["PRAGMA journal_mode = DELETE", "PRAGMA locking_mode = EXCLUSIVE"])
def test_a_locked_database_is_a_cold_start(victor_db, caplog, lock):
    with connect(victor_db) as db:
        db.execute(lock)
        db.execute("BEGIN EXCLUSIVE")
        assert BudgetSignalReader(victor_db).read().sessions == 0
    assert "is locked" in caplog.messages[0]


@pytest.mark.parametrize(("content", "reason"), [(None, "No such file"), (b"rubbish" * 99, "not a database")])
def test_a_missing_or_corrupt_database_is_a_cold_start(tmp_path, caplog, content, reason):
    path = tmp_path / "victor.db"
    if content:
        path.write_bytes(content)
    before = contents(tmp_path)
    assert BudgetSignalReader(path).read().sessions == 0
    assert reason in caplog.messages[0]
    assert contents(tmp_path) == before
