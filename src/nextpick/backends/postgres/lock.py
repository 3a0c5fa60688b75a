"""A `SharedLock` for a fleet: an advisory lock, which lasts as long as a connection of its own."""

from contextlib import suppress
from threading import Lock

import psycopg

from nextpick.backends.postgres.connections import BRIEF, Connection, connect, unavailable
from nextpick.backends.postgres.schema import lock_number


class AdvisoryLock:
    def __init__(self, url: str, name: str) -> None:
        self._url, self._number = url, lock_number(f"lock/{name}")
        self._holder: Connection | None = None
        self._changing = Lock()

    def acquire(self, wait: float | None = None) -> bool:
        """Raises `Unavailable` if the database cannot be asked."""
        limit = 0 if wait is None else max(round(wait * 1000), 1)
        try:
            connection = connect(self._url, lock_timeout=str(limit), statement_timeout="0")
            try:
                acquired = self._take(connection, wait)
            except BaseException:
                connection.close()
                raise
        except psycopg.errors.LockNotAvailable:
            return False
        except psycopg.Error as error:
            raise unavailable(self._url, error) from error
        if not acquired:
            connection.close()
            return False
        with self._changing:
            lost, self._holder = self._holder, connection
        if lost:
            lost.close()
        return True

    def is_held(self) -> bool:
        with self._changing:
            if self._holder:
                try:
                    self._holder.execute("SELECT 1")
                except psycopg.Error:
                    self._holder.close()
                    self._holder = None
            return self._holder is not None

    def release(self) -> None:
        with self._changing:
            connection, self._holder = self._holder, None
        if connection:
            # Closing would do it too, but only a moment later.
            with suppress(psycopg.Error):
                connection.execute("SELECT pg_advisory_unlock_all()")
            connection.close()

    def _take(self, connection: Connection, wait: float | None) -> bool:
        if wait == 0:
            return bool(connection.execute("SELECT pg_try_advisory_lock(%s::bigint)", [self._number]).fetchall()[0][0])
        connection.patience = None if wait is None else wait + BRIEF
        connection.execute("SELECT pg_advisory_lock(%s::bigint)", [self._number])
        connection.patience = BRIEF
        return True
