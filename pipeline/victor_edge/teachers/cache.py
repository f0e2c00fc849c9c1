"""Teachers' answers on disk, each saved as it arrives, so that a killed run pays for none of them again."""

import hashlib
import json
import sqlite3
import threading
from pathlib import Path
from typing import Any

from victor_edge.files import InputError

FORMAT_VERSION = 1


class AnswerCache:
    """For any thread. Questions are stored only as hashes."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)  # A rationale may quote the user's logs.
        try:
            self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        except sqlite3.Error as error:
            raise InputError(f"{path}: {error}") from None
        if (version := self._run("PRAGMA user_version")[0]) > FORMAT_VERSION:
            raise InputError(f"{path}: format version {version} needs a newer victor-edge-model")
        self._run("PRAGMA journal_mode = WAL")
        self._run("PRAGMA synchronous = NORMAL")
        self._run("CREATE TABLE IF NOT EXISTS answers (question BLOB PRIMARY KEY, answer TEXT)")
        self._run(f"PRAGMA user_version = {FORMAT_VERSION}")

    def get(self, question: object) -> Any:
        row = self._run("SELECT answer FROM answers WHERE question = ?", _digest(question))
        return json.loads(row[0]) if row else None

    def put(self, question: object, answer: object) -> None:
        self._run("INSERT OR REPLACE INTO answers VALUES (?, ?)", _digest(question), json.dumps(answer))

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _run(self, statement: str, *values: object) -> Any:
        try:
            with self._lock:
                return self._db.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            raise InputError(f"{self._path}: cannot use this file as the teachers' cache: {error}") from None


def _digest(question: object) -> bytes:
    return hashlib.sha256(json.dumps(question).encode()).digest()
