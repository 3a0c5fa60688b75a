"""The ledger in SQLite. It is opened on first use, so that a damaged one does not keep lists from being served."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from sqlite3 import Connection
from threading import Lock
from typing import Any

from nextpick.backends.sql.database import Database
from nextpick.backends.sql.migrations import Step, open_database


class SqliteLedger:
    def __init__(self, path: Path, steps: Sequence[Step]) -> None:
        self._path, self._steps, self._opening = path, steps, Lock()
        self._database: Database | None = None

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        return self._opened().query(sql, parameters)

    def transaction(self) -> AbstractContextManager[Connection]:
        return self._opened().transaction()

    def purge(self) -> None:
        self._opened().purge()

    def close(self) -> None:
        if self._database:
            self._database.close()

    def _opened(self) -> Database:
        with self._opening:
            self._database = self._database or open_database(self._path, self._steps)
            return self._database
