"""Long work. Any process may queue a job or watch it, and a server's main process has it done in another process."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, TypeAlias

import msgspec
from msgspec import Struct
from sqlalchemy import JSON, Column, ColumnElement, Double, MetaData, Table, Text, delete, insert, select, update

from nextpick.control.database import Cached, ControlDatabase, Step, migrate
from nextpick.control.job_kinds import Lane, Work
from nextpick.control.job_traces import traces_in
from nextpick.core.errors import Conflict, NotFound
from nextpick.core.times import DAY
from nextpick.storage.locks import SharedLock

MOST_WAITING, MOST_KEPT = 10, 50
LONGEST_RUN = DAY
# In a fleet, how long a job is left for a server that suits it while its lane is idle.
LEFT_TO_OTHERS = 30.0
_ERROR_LENGTH = 4000

State: TypeAlias = Literal["queued", "running", "done", "failed", "cancelled"]

_jobs = Table(
    "jobs",
    MetaData(),
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False),
    Column("lane", Text, nullable=False),
    Column("work", JSON, nullable=False),
    Column("state", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("started", Double),
    Column("ended", Double),
    Column("result", JSON),
    Column("error", Text),
)
STEPS: list[Step] = [_jobs.create]
_UNFINISHED = _jobs.c.state.in_(("queued", "running"))


class Stage(Struct, frozen=True):
    stage: str
    done: int
    total: int | None


class Job(Struct, frozen=True):
    """`progress` is set while it runs, `result` once it is done, and `error` if it failed."""

    id: str
    project: str
    work: Work
    state: State
    created: float
    started: float | None = None
    ended: float | None = None
    progress: Stage | None = None
    result: dict[str, Any] | None = None
    error: str | None = None

    @property
    def is_over(self) -> bool:
        return self.state not in ("queued", "running")


class Jobs:
    def __init__(self, database: ControlDatabase) -> None:
        migrate(database, "jobs", STEPS)
        self._database, self._traces = database, traces_in(database)
        self._unfinished = Cached(database, lambda: self._select(_UNFINISHED))
        self._idle_since: dict[Lane, float] = {}

    def start(self, project: str, work: Work, now: float) -> Job:
        """Queues the work, unless the same is queued or running already. That job is then returned."""
        job = Job(f"j-{secrets.token_hex(8)}", project, work, "queued", now)
        own = _jobs.c.project == project
        with self._database.transaction(writing=True) as connection:
            waiting = [_job(row) for row in connection.execute(select(_jobs).where(own, _UNFINISHED))]
            if same := next((other for other in waiting if other.work == work), None):
                return same
            if len(waiting) >= MOST_WAITING:
                raise Conflict(f"{MOST_WAITING} jobs are waiting already. Let one end, or cancel it.")
            row = {"id": job.id, "project": project, "lane": work.lane, "state": job.state, "created": now}
            connection.execute(insert(_jobs).values(**row, work=msgspec.to_builtins(work)))
            newest = select(_jobs.c.id).where(own).order_by(_jobs.c.created.desc()).limit(MOST_KEPT)
            connection.execute(delete(_jobs).where(own, ~_UNFINISHED, _jobs.c.id.not_in(newest)))
        return job

    def find(self, project: str, id: str) -> Job:
        for job in self._select((_jobs.c.project == project) & (_jobs.c.id == id)):
            return self._with_progress(job)
        raise NotFound(f"This project has no such job. Its latest {MOST_KEPT} are kept.")

    def cancel(self, project: str, id: str, now: float) -> Job:
        """One that is over stays as it is."""
        self.finish(self.find(project, id), "cancelled", now)
        return self.find(project, id)

    def claim(
        self, lane: Lane, now: float, suits: Callable[[Job], bool] = lambda job: True
    ) -> tuple[Job, SharedLock] | None:
        """The lane's oldest queued job. It counts as running for as long as the caller holds the lock.

        In a fleet, a job that does not suit this server is taken only once it is clear that no other will take it.
        """
        self._fail_abandoned(now)
        jobs = [job for job in reversed(self._unfinished.get()) if job.work.lane == lane]
        if not jobs or any(job.state == "running" for job in jobs):
            self._idle_since[lane] = now
        idle_since = self._idle_since.setdefault(lane, now)
        for job in (job for job in jobs if job.state == "queued"):
            is_ours = not self._database.is_shared or suits(job) or now - max(idle_since, job.created) >= LEFT_TO_OTHERS
            if is_ours and (lock := self._begin(job, now)):
                return msgspec.structs.replace(job, state="running", started=now), lock
        return None

    def is_wanted(self, job: Job) -> bool:
        """False once it is over or cancelled, or its project is deleted."""
        return any(other.id == job.id for other in self._unfinished.get())

    def report(self, job: Job, stage: Stage) -> None:
        self._traces.report(job.id, job.project, msgspec.json.encode(stage))

    def finish(self, job: Job, state: State, now: float, result: object = None, error: str | None = None) -> None:
        """The first ending holds."""
        ending = {"result": msgspec.to_builtins(result), "error": error and error[:_ERROR_LENGTH]}
        self._change(job, _UNFINISHED, state=state, ended=now, **ending)
        self._traces.clear(job.id)

    def forget_files_before(self, time: float) -> None:
        """What is said about an upload may quote its rows, so it is kept no longer than the upload."""
        old = (_jobs.c.lane == "files") & ~_UNFINISHED & (_jobs.c.ended < time)
        if self._select(old):
            with self._database.transaction(writing=True) as connection:
                connection.execute(delete(_jobs).where(old))

    def _begin(self, job: Job, now: float) -> SharedLock | None:
        lock, has_begun = self._traces.lock(job.id), False
        try:
            has_begun = lock.acquire(0) and self._change(job, _jobs.c.state == "queued", state="running", started=now)
        finally:
            if not has_begun:
                lock.release()
        return lock if has_begun else None

    def _fail_abandoned(self, now: float) -> None:
        for job in self._unfinished.get():
            if job.state == "running" and self._traces.is_abandoned(job.id):
                self.finish(job, "failed", now, error="The server stopped while this ran. Start it again.")

    def _change(self, job: Job, condition: ColumnElement[bool], **values: Any) -> bool:
        with self._database.transaction(writing=True) as connection:
            return bool(
                connection.execute(update(_jobs).where(_jobs.c.id == job.id, condition).values(values)).rowcount
            )

    def _with_progress(self, job: Job) -> Job:
        if job.state == "running" and (stage := self._traces.progress(job.id)):
            with suppress(msgspec.DecodeError):
                return msgspec.structs.replace(job, progress=msgspec.json.decode(stage, type=Stage))
        return job

    def _select(self, condition: ColumnElement[bool]) -> list[Job]:
        with self._database.transaction(writing=False) as connection:
            rows = connection.execute(select(_jobs).where(condition).order_by(_jobs.c.created.desc())).all()
        return [_job(row) for row in rows]

    def list(self, project: str) -> list[Job]:
        """Newest first."""
        return [self._with_progress(job) for job in self._select(_jobs.c.project == project)]


def _job(row: Any) -> Job:
    return msgspec.convert({str(name): value for name, value in row._mapping.items()}, Job)
