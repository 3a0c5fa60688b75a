"""Lets writes that arrive together share one statement and one commit."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from itertools import islice
from typing import TypeVar

from psycopg.errors import DataError, ProgramLimitExceeded

from nextpick.backends.sql.write_queue import WriteQueue

Row = TypeVar("Row")


class Gathering(WriteQueue[Sequence[Row], list[bool]]):
    """`write` says which of its rows were stored."""

    def __init__(self, write: Callable[[Sequence[Row]], list[bool]], *, all_or_none: bool) -> None:
        super().__init__()
        self._write, self._all_or_none = write, all_or_none

    def write(self, rows: Sequence[Row]) -> list[bool]:
        return self._in_turn(rows) if rows else []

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
