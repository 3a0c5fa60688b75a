"""Keeps a worker's projects level with the data folder. Each has a thread, so that none waits for another."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING

from nextpick.cli.failures import explained
from nextpick.cli.layout import has_project, project_names
from nextpick.cli.serving.logs import about
from nextpick.cli.status_file import remember_status
from nextpick.cli.wiring import project_in
from nextpick.control.project import DEFAULT_PROJECT, Project
from nextpick.core.errors import NextpickError
from nextpick.core.settings import Settings

if TYPE_CHECKING:
    from nextpick.control.upkeep import Upkeep

_INTERVAL = 1.0

logger = logging.getLogger(__name__)


class Hosting:
    """`projects` holds those that are ready to answer."""

    def __init__(self, root: Path, settings: Settings) -> None:
        """Raises if the default project cannot be opened. Another's failure is logged, and spares the rest."""
        self.projects: dict[str, Project] = {}
        self._root, self._stopping, self._starting = root, Event(), Lock()
        self._threads: dict[str, Thread] = {}
        self._failures: dict[str, str | None] = {}
        self._open: dict[str, ExitStack] = {}
        self._upkeep: dict[str, Upkeep] = {}
        self._open_project(DEFAULT_PROJECT, settings)
        for name in project_names(root)[1:]:
            self._attempt(name, "Opening the project", self._open_project)
        self._look_for_projects()
        Thread(target=self._watch, name="projects", daemon=True).start()

    def is_opening(self, name: str) -> bool:
        """Starts on the project at once, if it is there."""
        if not has_project(self._root, name):
            return False
        self._start(name)
        return True

    def close(self) -> None:
        with self._starting:
            self._stopping.set()
        for thread in self._threads.values():
            thread.join()

    def _watch(self) -> None:
        while not self._stopping.wait(_INTERVAL):
            self._attempt(DEFAULT_PROJECT, "Looking for new projects", lambda _: self._look_for_projects())

    def _look_for_projects(self) -> None:
        for name in project_names(self._root):
            self._start(name)

    def _start(self, name: str) -> None:
        with self._starting:
            if not self._stopping.is_set() and not (name in self._threads and self._threads[name].is_alive()):
                self._threads[name] = Thread(target=self._host, args=(name,), name=f"project {name}", daemon=True)
                self._threads[name].start()

    def _host(self, name: str) -> None:
        while name == DEFAULT_PROJECT or has_project(self._root, name):
            if name not in self.projects:
                self._attempt(name, "Opening the project", self._open_project)
            if self._stopping.wait(_INTERVAL):
                break
            if name in self.projects:
                self._attempt(name, "Maintenance", lambda name: self._upkeep[name].maintain())
        if name in self.projects:
            with self._open.pop(name):
                project, upkeep = self.projects.pop(name), self._upkeep.pop(name)
                if self._stopping.is_set():
                    _wind_down(project, upkeep)

    def _open_project(self, name: str, settings: Settings | None = None) -> None:
        # It brings in the numeric stack, which must wait until the worker has limited its threads.
        from nextpick.control.upkeep import Upkeep

        with ExitStack() as stack:
            project = stack.enter_context(project_in(self._root, settings, name))
            upkeep = Upkeep(project)
            upkeep.warm_up()
            self._upkeep[name] = upkeep
            self._open[name], self.projects[name] = stack.pop_all(), project

    def _attempt(self, name: str, what: str, work: Callable[[str], None]) -> None:
        failure, job = None, f"{name} {what}"
        try:
            work(name)
        except Exception as error:  # noqa: BLE001 (requests go on, and the next round may succeed)
            if (failure := explained(error)) != self._failures.get(job):
                logger.error("%s failed, and is tried again each second. %s", what, failure, extra=about(name))
        self._failures[job] = failure


def _wind_down(project: Project, upkeep: "Upkeep") -> None:
    try:
        upkeep.wind_down()
        remember_status(project)
    except (NextpickError, OSError) as error:
        message = "The last checkpoint or purge failed, and is left to the next start. %s"
        logger.warning(message, explained(error), extra=about(project.name))
