"""How others can tell that a job is still running, and how far it has got."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from sqlalchemy import Column, LargeBinary, MetaData, Table, Text, delete, insert, select

from nextpick.control.database import ControlDatabase, Step, migrate
from nextpick.core.errors import Unavailable
from nextpick.storage.file_lock import LocalLock
from nextpick.storage.locks import SharedLock, holding

# A restart of the database drops every lock. Those who still run a job have this long to take theirs again.
GRACE = 10.0
# Each commit makes every worker load its keys and scenarios again, and each look at a lock takes a connection.
SHARED_INTERVAL = 2.0

_progress = Table(
    "job_progress",
    MetaData(),
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("stage", LargeBinary, nullable=False),
)
STEPS: list[Step] = [_progress.create]


class Traces(Protocol):
    """Each method takes a job's id."""

    def lock(self, id: str) -> SharedLock:
        """Whoever runs the job holds it."""

    def is_abandoned(self, id: str) -> bool: ...

    def report(self, id: str, project: str, stage: bytes) -> None:
        """It never fails, and may be dropped."""

    def progress(self, id: str) -> bytes | None: ...

    def clear(self, id: str) -> None: ...


def traces_in(database: ControlDatabase) -> Traces:
    return _InDatabase(database) if database.is_shared else _InFiles(database.shared_folder / "jobs")


class _InFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def lock(self, id: str) -> SharedLock:
        for folder in (self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, exist_ok=True)
        return LocalLock(self._folder / f"{id}.lock")

    def is_abandoned(self, id: str) -> bool:
        with holding(self.lock(id), 0) as was_free:
            return was_free

    def report(self, id: str, project: str, stage: bytes) -> None:
        with suppress(OSError):
            (draft := self._folder / f"{id}.new").write_bytes(stage)
            draft.replace(self._folder / f"{id}.progress")

    def progress(self, id: str) -> bytes | None:
        try:
            return (self._folder / f"{id}.progress").read_bytes()
        except OSError:
            return None

    def clear(self, id: str) -> None:
        for suffix in ("progress", "new", "lock"):
            (self._folder / f"{id}.{suffix}").unlink(missing_ok=True)


class _InDatabase:
    def __init__(self, database: ControlDatabase) -> None:
        migrate(database, "job progress", STEPS)
        self._database = database
        self._next_report = 0.0
        self._next_looks: dict[str, float] = {}
        self._free_since: dict[str, float] = {}

    def lock(self, id: str) -> SharedLock:
        return self._database.lock(f"job/{id}")

    def is_abandoned(self, id: str) -> bool:
        now = time.monotonic()
        self._next_looks = {other: due for other, due in self._next_looks.copy().items() if due > now}
        if id in self._next_looks:
            return False
        self._next_looks[id] = now + SHARED_INTERVAL
        # Taken out first, so that the wait starts again if the database cannot be asked.
        since = self._free_since.pop(id, now)
        with holding(self.lock(id), 0) as is_free:
            if is_free:
                self._free_since[id] = since
            return is_free and now - since >= GRACE

    def report(self, id: str, project: str, stage: bytes) -> None:
        if (now := time.monotonic()) >= self._next_report:
            self._next_report = now + SHARED_INTERVAL
            with suppress(Unavailable), self._database.transaction(writing=True) as connection:
                connection.execute(delete(_progress).filter_by(id=id))
                connection.execute(insert(_progress).values(id=id, project=project, stage=stage))

    def progress(self, id: str) -> bytes | None:
        with self._database.transaction(writing=False) as connection:
            stage: bytes | None = connection.scalar(select(_progress.c.stage).filter_by(id=id))
        return stage

    def clear(self, id: str) -> None:
        self._free_since.pop(id, None)
        with self._database.transaction(writing=True) as connection:
            connection.execute(delete(_progress).filter_by(id=id))
