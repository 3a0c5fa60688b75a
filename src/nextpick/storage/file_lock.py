"""A `SharedLock` for the processes of one machine."""

from pathlib import Path

from filelock import FileLock, Timeout


class LocalLock:
    def __init__(self, path: Path) -> None:
        self._lock = FileLock(path, mode=0o600, thread_local=False)

    def acquire(self, wait: float | None = None) -> bool:
        try:
            self._lock.acquire(timeout=-1 if wait is None else wait, poll_interval=0.005)
        except Timeout:
            return False
        return True

    def is_held(self) -> bool:
        return self._lock.is_locked

    def release(self) -> None:
        self._lock.release(force=True)
