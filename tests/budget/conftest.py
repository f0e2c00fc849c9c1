import sqlite3

import pytest

SCHEMA = """
CREATE TABLE decision_outcome (id INTEGER PRIMARY KEY, session_id TEXT, success INTEGER, attributed_reward REAL);
CREATE TABLE rl_tool_q (tool_name TEXT, q_value REAL, selection_count INTEGER, success_count INTEGER);
CREATE TABLE rl_q_value (learner_id TEXT, state_key TEXT, action_key TEXT, q_value REAL, visit_count INTEGER);
CREATE TABLE rl_task_stat (learner_id TEXT, task_type TEXT, stat_key TEXT, stat_value REAL);
INSERT INTO rl_tool_q VALUES ('grep', 0.6, 80, 70);
"""


@pytest.fixture
def victor_db(tmp_path):
    """An idle WAL database of 100 sessions with three decisions each. 75 sessions failed."""
    path = tmp_path / ".victor" / "victor.db"
    path.parent.mkdir()
    db = sqlite3.connect(path)
    db.executescript("PRAGMA journal_mode = WAL;" + SCHEMA)
    rows = [(f"session_{n}", n % 4 == 0) for n in range(100) for _ in range(3)]
    db.executemany("INSERT INTO decision_outcome VALUES (NULL, ?, ?, 0.5)", rows)
    db.commit()
    db.close()
    return path
