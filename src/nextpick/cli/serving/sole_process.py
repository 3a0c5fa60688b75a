"""A side process that only one server runs, of all those on a folder or in a fleet."""

import time

from nextpick.cli.serving.side_process import SideProcess
from nextpick.control.database import ControlDatabase

# Each try for a lock in PostgreSQL takes a new connection.
SHARED_INTERVAL = 2.0


class SoleProcess:
    """Another server takes over when this one stops, or loses the database."""

    def __init__(self, database: ControlDatabase, name: str, process: SideProcess) -> None:
        self._lock, self._process = database.lock(name), process
        self._interval, self._next_try = SHARED_INTERVAL * database.is_shared, 0.0

    def keep_running(self) -> None:
        self.stop_if_deposed()
        if self._lock.is_held() or self._take_over():
            self._process.keep_running()

    def stop_if_deposed(self) -> None:
        if not self._lock.is_held():
            self._process.close()

    def close(self) -> None:
        self._process.close()
        self._lock.release()

    def _take_over(self) -> bool:
        if (now := time.monotonic()) < self._next_try:
            return False
        self._next_try = now + self._interval
        return self._lock.acquire(0)
