"""Side processes that each project has for itself, started and ended as projects come and go."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from nextpick.cli.layout import project_names
from nextpick.cli.serving.duties import repeated
from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.serving.sole_process import SoleProcess
from nextpick.core.access_settings import OperationsSettings
from nextpick.core.errors import NextpickError


class Tended(NamedTuple):
    """A process that is started whenever it has work and is not running."""

    process: SideProcess | SoleProcess
    has_work: Callable[[], bool] = lambda: True


class PerProject(ABC):
    def __init__(self, root: Path, operations: OperationsSettings) -> None:
        self._root, self._operations = root, operations
        self._tended: dict[str, list[Tended]] = {}

    @abstractmethod
    def _processes_for(self, name: str) -> list[Tended]:
        """Asked once for each project, or again until it does not fail."""

    def tend(self) -> None:
        """Call it often, from one thread."""
        names, faults = project_names(self._root), []
        # First, since the rest is slow to fail while the database is down.
        for process, _ in chain(*self._tended.values()):
            if isinstance(process, SoleProcess):
                process.stop_if_deposed()
        for name in self._tended.keys() - set(names):
            for process, _ in self._tended.pop(name):
                process.close()
        for name in names:
            try:
                self._tend_project(name)
            except NextpickError as error:
                # One project's broken settings must not hold up the others.
                faults.append(error)
        if faults:
            raise faults[0]

    @contextmanager
    def tending(self, title: str, interval: float) -> Iterator[None]:
        with closing(self), repeated(title, interval, lambda _: self.tend()):
            yield

    def close(self) -> None:
        for process, _ in chain(*self._tended.values()):
            process.close()

    def _tend_project(self, name: str) -> None:
        if name not in self._tended:
            self._tended[name] = self._processes_for(name)
        for process, has_work in self._tended[name]:
            if has_work():
                process.keep_running()
