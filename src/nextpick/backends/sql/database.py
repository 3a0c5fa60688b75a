"""One SQLite file in WAL mode, shared by threads and processes."""

import fcntl
import os
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any, TypeVar

from filelock import FileLock
from xxhash import xxh3_64_intdigest

from nextpick.backends.sql.commit_mark import CommitMark
from nextpick.core.errors import Unavailable

Result = TypeVar("Result")

LOCK_WAIT = 30.0
_POLL = 0.001
_WAL_BYTES_KEPT = 64 * 1024 * 1024
_PURGE_WAIT = 0.25
_PURGE_RETRY = 1.0
_CURES = {
    sqlite3.SQLITE_FULL: "Free some space on its disk, and try again.",
    sqlite3.SQLITE_IOERR: "Check that its disk has free space and is sound, and try again.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup.",
    sqlite3.SQLITE_NOTADB: "Restore it from a backup.",
    sqlite3.SQLITE_BUSY: "Try again, or stop the program that is writing to it.",
}


class Locked(Unavailable):
    """Another writer kept the database for the whole wait."""


def unavailable(path: Path, error: BaseException) -> Unavailable:
    cure = _CURES.get(_code(error), "Check that this user may read and write it and its folder.")
    return Unavailable(f"{path.name} cannot be used: {error}. {cure}")


def id_hash(id: str | None) -> int | None:
    """What an index holds in place of an id. Stored logs rest on this: it must never change."""
    return None if id is None else xxh3_64_intdigest(id.encode()) >> 1


def connect(path: Path, wait: float = LOCK_WAIT) -> sqlite3.Connection:
    """A connection that begins no transaction by itself, commits durably and overwrites what it deletes."""
    connection = sqlite3.connect(path, timeout=wait, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")
    connection.execute(f"PRAGMA journal_size_limit = {_WAL_BYTES_KEPT}")
    return connection


def create_privately(path: Path) -> None:
    """Makes an empty database in WAL mode, unless there is one. SQLite gives its side files the same permissions."""
    with FileLock(f"{path}-turn", timeout=LOCK_WAIT, mode=0o600):
        # Never open a file that exists: closing it would drop the locks that SQLite holds on it in this process.
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        if path.stat().st_size == 0:
            connection = connect(path)
            connection.execute("PRAGMA journal_mode = WAL")
            connection.close()


class Database:
    """Readers never wait for writers. Writers take turns."""

    def __init__(self, path: Path, lock_wait: float = LOCK_WAIT) -> None:
        self.path = path
        self._lock_wait = lock_wait
        self._readers: deque[sqlite3.Connection] = deque()
        self._writing = Lock()
        self._closed = Event()
        self._purge_waiting = Lock()
        try:
            if not path.exists() or path.stat().st_size == 0:
                create_privately(path)
            self._writer = connect(path)
            self.commit_mark = CommitMark(self._writer, path)
            # SQLite's own wait backs off to 100 ms between tries, which would show in every reply.
            self._writer.execute("PRAGMA busy_timeout = 0")
            self._writer.execute("PRAGMA cache_size = -32768")
        except (sqlite3.Error, OSError) as error:
            raise unavailable(path, error) from error

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        return self.read(sql, parameters, sqlite3.Cursor.fetchall)

    def read(self, sql: str, parameters: Sequence[object], gather: Callable[[sqlite3.Cursor], Result]) -> Result:
        try:
            try:
                reader = self._readers.pop()
            except IndexError:
                reader = connect(self.path)
            cursor = reader.cursor()
            try:
                return gather(cursor.execute(sql, parameters))
            finally:
                cursor.close()
                self._readers.append(reader)
        except sqlite3.DatabaseError as error:
            raise unavailable(self.path, error) from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Durable once the block ends, and undone if it raises."""
        with self._writing:
            try:
                try:
                    self._begin()
                    yield self._writer
                    self._writer.commit()
                finally:
                    self._writer.rollback()
            except (sqlite3.DatabaseError, OSError) as error:
                raise unavailable(self.path, error) from error

    def purge(self) -> None:
        """Empties the WAL, which still holds deleted bytes. If a reader is using it, keeps trying in the background."""
        deadline = time.monotonic() + _PURGE_WAIT
        while not self.try_to_empty_wal():
            if time.monotonic() > deadline:
                self.purge_soon()
                return
            time.sleep(5 * _POLL)

    def purge_soon(self) -> None:
        """Empties the WAL within about a second, or as soon after as no reader is using it."""
        if self._purge_waiting.acquire(blocking=False):
            Thread(target=self._purge_later, name="purge", daemon=True).start()

    def try_to_empty_wal(self) -> bool:
        with self._writing, suppress(sqlite3.DatabaseError):
            # Emptying an empty one would move the commit mark, and every worker would read its profiles afresh.
            return self._has_empty_wal() or not self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        return False

    def close(self) -> None:
        self._closed.set()
        self.commit_mark.close()
        if self._purge_waiting.locked():
            self.try_to_empty_wal()
        while self._readers:
            self._readers.pop().close()
        with self._writing:
            self._writer.close()

    def _has_empty_wal(self) -> bool:
        with suppress(OSError):
            return not Path(f"{self.path.resolve()}-wal").stat().st_size
        return False

    def _purge_later(self) -> None:
        while not self._closed.wait(_PURGE_RETRY):
            # Released before the try, so that a purge asked for during it is not taken as covered.
            self._purge_waiting.release()
            if self.try_to_empty_wal() or not self._purge_waiting.acquire(blocking=False):
                return

    def _begin(self) -> None:
        # SQLite's lock has no queue: an import would take it back straight after each chunk. So a writer holds the
        # turn while it waits, and the writer that has just finished cannot ask again until that one is in.
        deadline = time.monotonic() + self._lock_wait
        # It is the lock that `FileLock` takes, at a tenth of the cost.
        turn = os.open(f"{self.path}-turn", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        try:
            while True:
                try:
                    fcntl.flock(turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    self._writer.execute("BEGIN IMMEDIATE")
                    return
                except (BlockingIOError, sqlite3.OperationalError) as error:
                    if isinstance(error, sqlite3.Error) and _code(error) != sqlite3.SQLITE_BUSY:
                        raise
                if time.monotonic() > deadline:
                    break
                time.sleep(_POLL)
        finally:
            os.close(turn)
        raise Locked(f"{self.path.name} stayed locked for {self._lock_wait:g} seconds. {_CURES[sqlite3.SQLITE_BUSY]}")


def _code(error: BaseException) -> int:
    """The primary result code, which is the low byte of the extended one."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
