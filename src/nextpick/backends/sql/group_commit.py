"""Lets writes that arrive together share one transaction, and so one wait for the disk."""

from collections.abc import Callable
from concurrent.futures import Future
from sqlite3 import Connection
from typing import Any, TypeAlias, TypeVar

from nextpick.backends.sql.database import Database, Locked
from nextpick.backends.sql.write_queue import WriteQueue

Result = TypeVar("Result")
_Job: TypeAlias = tuple[Callable[[Connection], Any], Future[Any]]


class GroupCommit(WriteQueue[Callable[[Connection], Any], Any]):
    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database

    def run(self, write: Callable[[Connection], Result]) -> Result:
        """Returns once the write is durable. It may be undone and called again, so it must change nothing else."""
        result: Result = self._in_turn(write)
        return result

    def _commit(self, group: list[_Job]) -> None:
        try:
            with self._database.transaction() as connection:
                results = [write(connection) for write, _ in group]
        except BaseException as error:  # noqa: BLE001 (each caller raises it from its own future)
            if len(group) > 1 and isinstance(error, Exception) and not isinstance(error, Locked):
                # One of them may be the cause, such as a list too big for the space left.
                for job in group:
                    self._commit([job])
            else:
                for _, outcome in group:
                    outcome.set_exception(error)
        else:
            for (_, outcome), result in zip(group, results, strict=True):
                outcome.set_result(result)
