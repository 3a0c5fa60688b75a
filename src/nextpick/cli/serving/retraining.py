"""Retrains in the background, by starting a job whenever a project is due."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread

from nextpick.cli.failures import explained
from nextpick.cli.layout import has_project, project_names
from nextpick.cli.serving.logs import about
from nextpick.cli.wiring import project_in
from nextpick.control.job_kinds import Train
from nextpick.control.jobs import Jobs
from nextpick.control.project import DEFAULT_PROJECT, Project
from nextpick.core.settings import Settings
from nextpick.core.times import HOUR
from nextpick.training.schedule import is_due

_CHECK_INTERVAL = 2.0
_FIRST_WAIT, _LONGEST_WAIT = 15.0, HOUR

logger = logging.getLogger(__name__)


@dataclass
class Backoff:
    """Waits twice as long after each failure. Twice the data ends the wait, since too little is the usual cause."""

    wait: float = 0.0
    until: float = 0.0
    position: int = 0

    def fail(self, now: float, position: int) -> None:
        self.wait = min(max(2 * self.wait, _FIRST_WAIT), _LONGEST_WAIT)
        self.until, self.position = now + self.wait, position

    def holds(self, now: float, position: int) -> bool:
        return now < self.until and position <= 2 * self.position


@contextmanager
def retraining(root: Path, settings: Settings) -> Iterator[None]:
    """`settings` are the default project's, as the server read them at its start."""
    stopping = Event()
    thread = Thread(target=_retrain_when_due, args=(root, settings, stopping), name="retraining")
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _retrain_when_due(root: Path, settings: Settings, stopping: Event) -> None:
    backoffs: dict[str, Backoff] = {}
    while not stopping.wait(_CHECK_INTERVAL):
        backoffs = {name: backoffs.get(name, Backoff()) for name in project_names(root)}
        for name, backoff in backoffs.items():
            if not stopping.is_set():
                backoffs[name] = _turn(root, name, settings, backoff, stopping)


def _turn(root: Path, name: str, server: Settings, backoff: Backoff, stopping: Event) -> Backoff:
    def is_unwanted() -> bool:
        return stopping.is_set() or (name != DEFAULT_PROJECT and not has_project(root, name))

    position = 0
    try:
        # Opened for each turn, since a project that is open cannot be deleted.
        with project_in(root, server if name == DEFAULT_PROJECT else None, name) as project:
            position = project.log.last_position()
            if backoff.holds(time.monotonic(), position):
                return backoff
            project.models.fetch()
            if not is_due(project.settings, project.log, project.folder, time.time()):
                return backoff
            failure = _train(project, is_unwanted)
    except Exception as error:  # noqa: BLE001 (the next round may succeed)
        if backoff.holds(time.monotonic(), position):
            return backoff
        failure = explained(error)
    if failure is None or is_unwanted():
        return Backoff()
    backoff.fail(time.monotonic(), position)
    message = "Training failed and changed nothing. The next try is in %d s. %s"
    logger.warning(message, backoff.wait, failure, extra=about(name))
    return backoff


def _train(project: Project, is_unwanted: Callable[[], bool]) -> str | None:
    """Why the run failed, or None."""
    jobs = Jobs(project.control)
    job = jobs.start(project.name, Train(), time.time())
    logger.info("Training has started.", extra=about(project.name))
    while jobs.is_wanted(job):
        if is_unwanted():
            jobs.finish(job, "cancelled", time.time())
        time.sleep(0.2)
    job = jobs.find(project.name, job.id)
    if not job.result:
        return job.error or "It was cancelled."
    result = "is live" if job.result["published"] else "was not published"
    logger.info("Model %s %s. %s", job.result["name"], result, " ".join(job.result["notes"]), extra=about(project.name))
    return None
