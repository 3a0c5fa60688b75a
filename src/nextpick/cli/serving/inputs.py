"""Follows each input of each project in a process of its own, so that none delays a request or another input."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from threading import Event

from nextpick.cli.failures import explained
from nextpick.cli.serving.duties import repeated
from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.wiring import project_in, project_names, settings_in
from nextpick.core.access_settings import OperationsSettings
from nextpick.core.errors import NextpickError

_CHECK_INTERVAL = 0.5


@contextmanager
def following_inputs(root: Path, operations: OperationsSettings) -> Iterator[None]:
    with (
        closing(_Followers(root, operations)) as followers,
        repeated("Starting an input", _CHECK_INTERVAL, lambda _: followers.tend()),
    ):
        yield


class _Followers:
    def __init__(self, root: Path, operations: OperationsSettings) -> None:
        self._root, self._operations = root, operations
        self._processes: dict[str, list[SideProcess]] = {}

    def tend(self) -> None:
        names, faults = project_names(self._root), []
        for name in self._processes.keys() - set(names):
            for process in self._processes.pop(name):
                process.close()
        for name in names:
            try:
                if name not in self._processes:
                    self._processes[name] = self._processes_for(name)
            except NextpickError as error:
                # One project's broken settings must not hold up the inputs of the others.
                faults.append(error)
            for process in self._processes.get(name, ()):
                process.keep_running()
        if faults:
            raise faults[0]

    def close(self) -> None:
        for processes in self._processes.values():
            for process in processes:
                process.close()

    def _processes_for(self, project: str) -> list[SideProcess]:
        return [
            SideProcess(
                f'The input "{name}" of "{project}"', self._operations, partial(_run, self._root, project, name)
            )
            for name in settings_in(self._root, project).inputs.by_name()
        ]


def _run(root: Path, project_name: str, name: str) -> None:
    from nextpick.connectors.inputs.running import follow

    with project_in(root, name=project_name) as project:
        # It may be ended at any moment, as by a crash.
        follow(project, name, Event(), explained)
