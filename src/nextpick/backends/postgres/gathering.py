"""Lets writes that arrive together share one statement and one commit."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from itertools import islice
from threading import Lock
from typing import Generic, TypeVar

from psycopg.errors import DataError, ProgramLimitExceeded

Row = TypeVar("Row")


class Gathering(Generic[Row]):
    """Whichever caller gets the lock writes for all who are waiting. `write` says which of its rows were stored."""

    def __init__(self, write: Callable[[Sequence[Row]], list[bool]], *, all_or_none: bool) -> None:
        self._write, self._all_or_none = write, all_or_none
        self._waiting: deque[tuple[Sequence[Row], Future[list[bool]]]] = deque()
        self._leading = Lock()

    def write(self, rows: Sequence[Row]) -> list[bool]:
        if not rows:
            return []
        outcome: Future[list[bool]] = Future()
        self._waiting.append((rows, outcome))
        with self._leading:
            if not outcome.done():
                self._commit([self._waiting.popleft() for _ in range(len(self._waiting))])
        return outcome.result()

    def _commit(self, group: list[tuple[Sequence[Row], Future[list[bool]]]]) -> None:
        try:
            stored = iter(self._write([row for rows, _ in group for row in rows]))
        except BaseException as error:  # noqa: BLE001 (each caller raises it from its own future)
            # Only a refusal of someone's rows is tried again: after a lost connection, the commit may have been made.
            is_refusal = isinstance(error.__cause__ or error, DataError | ProgramLimitExceeded | ValueError)
            if len(group) > 1 and is_refusal and self._all_or_none:
                for job in group:
                    self._commit([job])
            else:
                for _, outcome in group:
                    outcome.set_exception(error)
        else:
            for rows, outcome in group:
                outcome.set_result(list(islice(stored, len(rows))))
