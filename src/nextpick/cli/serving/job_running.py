"""Has queued jobs done, each in a process of its own so that a crash or a lack of memory spares the workers."""

import logging
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import get_args

from nextpick.cli.failures import explained
from nextpick.cli.layout import has_project, project_folder, project_names
from nextpick.cli.serving.duties import Stopping, repeated
from nextpick.cli.serving.job_work import perform
from nextpick.cli.serving.processes import become_child
from nextpick.cli.wiring import control_in, project_in
from nextpick.control.job_kinds import Check, Lane, Train
from nextpick.control.jobs import LONGEST_RUN, Job, Jobs, Stage
from nextpick.control.project import DEFAULT_PROJECT
from nextpick.control.uploads import KEPT, Uploads
from nextpick.core.errors import NextpickError, Unavailable
from nextpick.core.settings import Settings
from nextpick.core.times import HOUR, MINUTE
from nextpick.storage.locks import SharedLock

_CHECK_INTERVAL = _REPORT_INTERVAL = 0.2
_TIME_TO_TIDY = 2.0

logger = logging.getLogger(__name__)


@contextmanager
def running_jobs(root: Path, settings: Settings, *, train: bool = True) -> Iterator[None]:
    """`settings` are the default project's, as the server read them at its start.

    A server that is not to `train` leaves that to the others of its fleet.
    """
    with control_in(root) as database:
        jobs, suits = Jobs(database), partial(_suits, root.absolute(), train)
        lanes = [partial(_run_next, root.absolute(), settings, jobs, lane, suits) for lane in get_args(Lane)]
        with (
            repeated("Starting a job", _CHECK_INTERVAL, *lanes),
            repeated("Removing old uploads", MINUTE, lambda _: _forget_uploads(root, jobs)),
        ):
            yield


def _suits(root: Path, train: bool, job: Job) -> bool:
    if not has_project(root, job.project):
        return False
    if isinstance(job.work, Check):
        return job.work.upload in Uploads(project_folder(root, job.project)).ids()
    return train or not isinstance(job.work, Train)


def _run_next(
    root: Path, settings: Settings, jobs: Jobs, lane: Lane, suits: Callable[[Job], bool], stopping: Stopping
) -> None:
    if not (claimed := jobs.claim(lane, time.time(), suits)):
        return
    job, lock = claimed
    try:
        failure = _supervise(root, settings, jobs, job, lock, stopping)
        jobs.finish(job, "failed", time.time(), error=failure)
    finally:
        lock.release()


def _supervise(root: Path, settings: Settings, jobs: Jobs, job: Job, lock: SharedLock, stopping: Stopping) -> str:
    """Why the job failed, should its process not have recorded an ending."""
    process = multiprocessing.get_context("spawn").Process(target=_work, args=(root, settings, job))
    deadline = time.monotonic() + LONGEST_RUN
    process.start()
    try:
        while process.is_alive() and _is_wanted(jobs, job, lock):
            if stopping.wait(_CHECK_INTERVAL):
                return "The server stopped while this ran. Start it again."
            if time.monotonic() > deadline:
                return f"It ran for {LONGEST_RUN / HOUR:g} hours, which is the limit. Use the command line instead."
        return f"Its process ended with code {process.exitcode}; -9 means a lack of memory."
    finally:
        process.terminate()
        process.join(_TIME_TO_TIDY)
        process.kill()
        process.join()


def _is_wanted(jobs: Jobs, job: Job, lock: SharedLock) -> bool:
    """A job may outlast a restart of the database, which drops its lock."""
    with suppress(Unavailable):
        if not lock.is_held():
            lock.acquire(0)
        return jobs.is_wanted(job)
    return True


def _work(root: Path, settings: Settings, job: Job) -> None:
    become_child(settings.operations)
    # Leaving by an exception removes the scratch files, which hold users' data.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    os.nice(10)
    with control_in(root) as database:
        jobs = Jobs(database)
        try:
            with project_in(root, settings if job.project == DEFAULT_PROJECT else None, job.project) as project:
                result = perform(project, job.work, _Reporter(jobs, job))
            jobs.finish(job, "done", time.time(), result)
        except Exception as error:
            if not isinstance(error, NextpickError):
                logger.exception("The job %s failed.", job.id)
            jobs.finish(job, "failed", time.time(), error=explained(error))
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


class _Reporter:
    def __init__(self, jobs: Jobs, job: Job) -> None:
        self._jobs, self._job, self._stage, self._reported = jobs, job, "", 0.0

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        if stage != self._stage or time.monotonic() - self._reported >= _REPORT_INTERVAL:
            self._stage, self._reported = stage, time.monotonic()
            self._jobs.report(self._job, Stage(stage, int(done), total and int(total)))


def _forget_uploads(root: Path, jobs: Jobs) -> None:
    jobs.forget_files_before(before := time.time() - KEPT)
    for name in project_names(root):
        if not any(job.work.lane == "files" and not job.is_over for job in jobs.list(name)):
            Uploads(project_folder(root, name)).discard_before(before)
