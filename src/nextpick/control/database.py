"""The database of control data, and how a subject keeps its tables in it.

A subject, such as keys, is one module. It lists the steps that make its tables, and calls `migrate` when it is opened.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Generic, Protocol, TypeAlias, TypeVar

from sqlalchemy import Connection, column, delete, insert, inspect, select, table

from nextpick.core.errors import NewerFormat
from nextpick.storage.locks import SharedLock

# Takes a subject's tables from one version to the next. A released step is never changed.
Step: TypeAlias = Callable[[Connection], object]
Value = TypeVar("Value")

_formats = table("formats", column("subject"), column("version"))


class ControlDatabase(Protocol):
    """Safe to use from several threads and processes at once. Failures of storage raise `Unavailable`."""

    shared_folder: Path
    """Where this machine's processes share what need not outlast them, such as rate limits. It may not exist yet."""

    is_shared: bool
    """Whether other machines may use it too."""

    def transaction(self, *, writing: bool) -> AbstractContextManager[Connection]:
        """Writing transactions run one at a time, and may change tables."""

    def revision(self) -> object:
        """A value that differs once anyone's change has returned. Cheap enough to ask on every request."""

    def lock(self, name: str) -> SharedLock:
        """A new handle on the lock of that name, for all who use this database. Taking it may raise `Unavailable`."""

    def close(self) -> None: ...


def migrate(database: ControlDatabase, subject: str, steps: Sequence[Step]) -> None:
    """Applies all the steps that the subject's tables lack, or none."""
    with database.transaction(writing=False) as connection:
        if not _missing(connection, subject, steps):
            return
    with database.transaction(writing=True) as connection:
        for step in _missing(connection, subject, steps):
            step(connection)
        connection.execute(delete(_formats).where(_formats.c.subject == subject))
        connection.execute(insert(_formats).values(subject=subject, version=len(steps)))


def forget_project(database: ControlDatabase, project: str) -> None:
    """Deletes a project's rows from every subject's tables, which all name it in a column called "project"."""
    with database.transaction(writing=True) as connection:
        for (_, name), columns in inspect(connection).get_multi_columns().items():
            if any(described["name"] == "project" for described in columns):
                rows = table(name, column("project"))
                connection.execute(delete(rows).where(rows.c.project == project))


class Cached(Generic[Value]):
    """The result of a query, kept in memory and never out of date."""

    def __init__(self, database: ControlDatabase, load: Callable[[], Value]) -> None:
        self._database = database
        self._load = load
        self._held: tuple[object, Value] | None = None

    def get(self) -> Value:
        # The revision is read first, so a commit during the load causes another load and is never missed.
        revision, held = self._database.revision(), self._held
        if held is None or held[0] != revision:
            held = self._held = revision, self._load()
        return held[1]


def _missing(connection: Connection, subject: str, steps: Sequence[Step]) -> Sequence[Step]:
    version = connection.scalar(select(_formats.c.version).where(_formats.c.subject == subject)) or 0
    if version > len(steps):
        raise NewerFormat(
            f"The control database holds {subject} in format {version}, and this release reads up to {len(steps)}. "
            "Upgrade nextpick to open it."
        )
    return steps[version:]
