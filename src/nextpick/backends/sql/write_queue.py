"""Gathers the writes that arrive while another is being committed."""

from collections import deque
from concurrent.futures import Future
from threading import Lock
from typing import Generic, TypeVar

Work = TypeVar("Work")
Result = TypeVar("Result")


class WriteQueue(Generic[Work, Result]):
    """Whichever caller gets the lock commits for all who are waiting. `_commit` must settle each future."""

    def __init__(self) -> None:
        self._waiting: deque[tuple[Work, Future[Result]]] = deque()
        self._leading = Lock()

    def _in_turn(self, work: Work) -> Result:
        outcome: Future[Result] = Future()
        self._waiting.append((work, outcome))
        with self._leading:
            if not outcome.done():
                self._commit([self._waiting.popleft() for _ in range(len(self._waiting))])
        return outcome.result()

    def _commit(self, group: list[tuple[Work, Future[Result]]]) -> None:
        raise NotImplementedError
