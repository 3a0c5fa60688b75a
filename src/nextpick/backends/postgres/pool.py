"""The few connections that all of a process's projects share."""

import os
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import BoundedSemaphore, Lock
from typing import Any, Literal, TypeAlias

import psycopg
from psycopg import Cursor
from psycopg.pq import TransactionStatus

from nextpick.backends.postgres.connections import BRIEF, LOCK_WAIT, Connection, Silent, connect, unavailable
from nextpick.core.backend_settings import shown
from nextpick.core.errors import Unavailable

Use: TypeAlias = Literal["reading", "writing", "scanning"]

# Counted apart, so that a report, or writers who wait for a lock, never keep a request from reading.
MOST_CONNECTIONS: dict[Use, int] = {"reading": 4, "writing": 3, "scanning": 2}
_IDLE_LIFE = 10.0
_REST = 1.0

_pools: dict[tuple[int, str], "Pool"] = {}
_sharing = Lock()


def shared_pool(url: str) -> "Pool":
    """Each call is matched by one of `leave`. Nothing connects until it is used."""
    with _sharing:
        pool = _pools.setdefault((os.getpid(), url), Pool(url))
        pool.users += 1
        return pool


class Pool:
    """Unlike the driver's own pool, it fails at once while the server is down, and works at once when it is back."""

    def __init__(self, url: str) -> None:
        self.url, self.users = url, 0
        self._idle: deque[tuple[Connection, float]] = deque()
        self._places = {use: BoundedSemaphore(most) for use, most in MOST_CONNECTIONS.items()}
        self._hung: tuple[float, psycopg.Error] | None = None

    @contextmanager
    def started(
        self, statement: str, parameters: Sequence[object] | None, patience: float, use: Use
    ) -> Iterator[Cursor[Any]]:
        """Lends a connection on which the statement has run. It must be safe to repeat, as a read or a BEGIN is."""
        self.refuse_if_hung()
        if not self._places[use].acquire(timeout=BRIEF if use == "reading" else LOCK_WAIT):
            raise Unavailable(f"{shown(self.url)} is too slow to keep up. Try again, and check its load.")
        try:
            cursor = self._start(statement, parameters, patience)
            try:
                yield cursor
            finally:
                self._give_back(cursor.connection)
        except psycopg.Error as error:
            raise self.failure(error) from error
        finally:
            self._places[use].release()

    def failure(self, error: BaseException) -> Unavailable:
        if isinstance(error, Silent | psycopg.errors.ConnectionTimeout):
            self._hung = time.monotonic() + _REST, error
        return unavailable(self.url, error)

    def refuse_if_hung(self) -> None:
        """After one caller has waited in vain, those queued behind it do not each wait again."""
        if (hung := self._hung) and time.monotonic() < hung[0]:
            raise unavailable(self.url, hung[1])

    def leave(self) -> None:
        with _sharing:
            self.users -= 1
            if self.users:
                return
            _pools.pop((os.getpid(), self.url), None)
        while connection := self._take():
            connection.close()

    def _start(self, statement: str, parameters: Sequence[object] | None, patience: float) -> Cursor[Any]:
        while True:
            self.refuse_if_hung()
            kept = self._take()
            connection = kept or connect(self.url)
            connection.patience = patience
            try:
                return connection.execute(statement, parameters, binary=parameters is not None)
            except BaseException as error:
                # The server may have been restarted since this connection was last used.
                is_stale = kept and connection.broken and not isinstance(error, Silent)
                self._give_back(connection)
                if not (is_stale and isinstance(error, psycopg.Error)):
                    raise

    def _take(self) -> Connection | None:
        try:
            return self._idle.pop()[0]
        except IndexError:
            return None

    def _give_back(self, connection: Any) -> None:
        now = time.monotonic()
        if not self.users or connection.pgconn.transaction_status != TransactionStatus.IDLE:
            # Closing also undoes a transaction that was left open.
            connection.close()
            return
        self._idle.append((connection, now))
        self._close_unused(now)

    def _close_unused(self, now: float) -> None:
        try:
            if self._idle[0][1] < now - _IDLE_LIFE:
                self._idle.popleft()[0].close()
        except IndexError:
            return
