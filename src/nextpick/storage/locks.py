"""Locks that hold across every process of a project, on one machine or on several."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class SharedLock(Protocol):
    """It is not re-entrant, any thread may release it, and it ends with the process that holds it."""

    def acquire(self, wait: float | None = None) -> bool:
        """Waits for up to so many seconds, or without end, and says whether it now holds the lock."""

    def is_held(self) -> bool:
        """By this object. It turns false if the lock was lost with its connection."""

    def release(self) -> None:
        """Does nothing unless it is held."""


@contextmanager
def holding(lock: SharedLock, wait: float | None = None) -> Iterator[bool]:
    acquired = lock.acquire(wait)
    try:
        yield acquired
    finally:
        if acquired:
            lock.release()
