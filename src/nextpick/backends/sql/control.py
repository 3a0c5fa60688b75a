"""The control database on SQLite."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from urllib.parse import quote

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DatabaseError, IntegrityError

from nextpick.backends.sql.commit_mark import CommitMark
from nextpick.backends.sql.database import connect, unavailable
from nextpick.backends.sql.migrations import CONTROL_STEPS, open_database
from nextpick.storage.file_lock import LocalLock
from nextpick.storage.locks import SharedLock


class SqliteControl:
    is_shared = False

    def __init__(self, path: Path) -> None:
        open_database(path, CONTROL_STEPS).close()
        self._path, self.shared_folder = path, path.with_name("run")
        self._engine = create_engine(
            "sqlite://", creator=lambda: connect(path), poolclass=QueuePool, max_overflow=-1, hide_parameters=True
        )
        # `data_version` moves only for other connections' commits, so this one never writes.
        self._watcher = connect(path)
        self._watching = Lock()
        self._mark = CommitMark(self._watcher, path)

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield connection
        except IntegrityError:
            raise
        except DatabaseError as error:
            raise unavailable(self._path, error.orig or error) from error

    def revision(self) -> object:
        if (mark := self._mark.read()) is not None:
            return mark
        try:
            with self._watching:
                return self._watcher.execute("PRAGMA data_version").fetchall()
        except sqlite3.DatabaseError as error:
            raise unavailable(self._path, error) from error

    def lock(self, name: str) -> SharedLock:
        folder = self.shared_folder / "locks"
        for level in (self.shared_folder, folder):
            level.mkdir(mode=0o700, exist_ok=True)
        return LocalLock(folder / quote(name, safe=""))

    def close(self) -> None:
        self._mark.close()
        self._watcher.close()
        self._engine.dispose()
