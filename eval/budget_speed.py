"""Times a recommendation from a million rows of each source.

python eval/budget_speed.py [ROWS]
"""

import random
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from victor_edge.budget import BudgetCalibrator, BudgetSignalReader, BudgetSignals, Outcome, write_outcomes


def write_database(path: Path, runs: list[Outcome], decisions_a_session: int) -> None:
    rows = (
        (f"session_{n // decisions_a_session:08x}", runs[n // decisions_a_session].success) for n in range(len(runs))
    )
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("CREATE TABLE decision_outcome (id INTEGER PRIMARY KEY, session_id, success, attributed_reward)")
        db.executemany("INSERT INTO decision_outcome VALUES (NULL, ?, ?, 0.5)", rows)
        db.execute("CREATE INDEX idx_decision_outcome_session ON decision_outcome (session_id)")


def report(name: str, read: Callable[[], BudgetSignals]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    budget = BudgetCalibrator().recommend(read()).recommended_tool_call_budget
    print(f"{name:<32}{time.perf_counter() - wall:6.2f} s ({time.process_time() - cpu:.2f} s of CPU), budget {budget}")


def main(rows: int) -> None:
    chance = random.Random(0)
    runs = [Outcome(round(chance.lognormvariate(3, 0.7)), chance.random() < 0.7, agent="coder") for _ in range(rows)]
    report("Runs in memory", lambda: BudgetSignals.of(runs))
    with tempfile.TemporaryDirectory() as folder:
        for decisions in (10, 1):
            path = Path(folder, f"{decisions}.db")
            write_database(path, runs, decisions)
            report(f"SQLite, {decisions} rows a session", BudgetSignalReader(db=path).read)
        for name in ("runs.jsonl", "runs.csv"):
            path = Path(folder, name)
            write_outcomes(path, (run._replace(task=f"task-{number}") for number, run in enumerate(runs)))
            report(name, BudgetSignalReader(outcomes=path).read)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
