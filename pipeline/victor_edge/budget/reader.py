"""Reading signals from Victor's database and from an outcomes file, without changing either."""

import logging
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from victor_edge.budget.outcomes import count_outcomes
from victor_edge.budget.signals import BudgetSignals, ToolSignal

VICTOR_DB = Path("~/.victor/victor.db")

_log = logging.getLogger(__name__)
_LOCK_WAIT_SECONDS = 0.25

# A session has a row for each of its decisions, but is one run. Rows without a session count as one together.
_SESSIONS = """
SELECT count(DISTINCT coalesce(session_id, '')),
       count(DISTINCT CASE WHEN NOT success THEN coalesce(session_id, '') END),
       avg({reward})
FROM decision_outcome WHERE success IN (0, 1)"""
_LIVE_TOOLS = """
SELECT state_key, q_value, visit_count, 0 FROM rl_q_value
WHERE learner_id = 'tool_selector' AND action_key = 'select'"""
_LIVE_SUCCESSES = """
SELECT task_type, CAST(stat_value AS INTEGER) FROM rl_task_stat
WHERE learner_id = 'tool_selector' AND stat_key = 'success_count'"""
_LEGACY_TOOLS = "SELECT tool_name, q_value, selection_count, success_count FROM rl_tool_q"


class BudgetSignalReader:
    def __init__(self, db: Path | str | None = None, outcomes: Path | str | None = None) -> None:
        self.db = Path(db).expanduser() if db else None
        self.outcomes = Path(outcomes).expanduser() if outcomes else None

    def read(self, *, log: bool = True) -> BudgetSignals:
        """A database that cannot be read is a cold start. A bad outcomes file raises InputError."""
        try:
            signals = _read_database(self.db.resolve()) if self.db else BudgetSignals()
        except (sqlite3.Error, OSError) as error:
            signals = BudgetSignals(problems=(f"{self.db}: {getattr(error, 'strerror', None) or error}",))
            if log:
                _log.warning("cold start: %s", *signals.problems)
        return replace(signals, runs=count_outcomes(self.outcomes)) if self.outcomes else signals


def _read_database(path: Path) -> BudgetSignals:
    """Even read-only, SQLite leaves two files beside an idle WAL database, unless it is opened as immutable."""
    before = path.stat()
    if Path(f"{path}-wal").exists():
        if not Path(f"{path}-shm").exists():
            raise sqlite3.OperationalError("its write-ahead log is locked, or awaits recovery by Victor")
    elif _uses_wal(path):
        signals = _query(path, "immutable=1")
        after = path.stat()
        if (before.st_mtime_ns, before.st_size) != (after.st_mtime_ns, after.st_size):
            raise sqlite3.OperationalError("it was rewritten while being read")
        return signals
    return _query(path)


def _uses_wal(path: Path) -> bool:
    """SQLite refuses to open a WAL database without locks. Reading the header here would drop our host's locks."""
    try:
        with _connect(path, "nolock=1") as db:
            db.execute("PRAGMA schema_version")
    except sqlite3.OperationalError as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_CANTOPEN
    return False


def _connect(path: Path, option: str) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&{option}", uri=True, timeout=_LOCK_WAIT_SECONDS))


def _query(path: Path, option: str = "") -> BudgetSignals:
    with _connect(path, option) as db:
        db.execute("PRAGMA temp_store = MEMORY")
        db.execute("BEGIN")
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
        tools = _tools(db, tables)
        if "decision_outcome" not in tables:
            return BudgetSignals(tools=tools)
        columns = {column[1] for column in db.execute("PRAGMA table_info(decision_outcome)")}
        reward = "attributed_reward" if "attributed_reward" in columns else "NULL"
        sessions, failed, mean_reward = db.execute(_SESSIONS.format(reward=reward)).fetchone()
        return BudgetSignals(sessions=sessions, failed_sessions=failed, mean_reward=mean_reward, tools=tools)


def _tools(db: sqlite3.Connection, tables: set[str]) -> tuple[ToolSignal, ...]:
    """The live tables replaced `rl_tool_q`, which is read only if they hold no tool."""
    rows = db.execute(_LIVE_TOOLS).fetchall() if "rl_q_value" in tables else []
    successes = dict(db.execute(_LIVE_SUCCESSES)) if rows and "rl_task_stat" in tables else {}
    if not rows and "rl_tool_q" in tables:
        rows = db.execute(_LEGACY_TOOLS).fetchall()
    return tuple(
        ToolSignal(str(name), q_value, selections, successes.get(name, succeeded) or 0)
        for name, q_value, selections, succeeded in rows
        if isinstance(q_value, int | float) and isinstance(selections, int)
    )
