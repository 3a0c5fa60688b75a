"""Follows each input of each project in a process of its own, so that none delays a request or another input."""

from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from threading import Event

from nextpick.cli.failures import explained
from nextpick.cli.layout import settings_in
from nextpick.cli.serving.per_project import PerProject, Tended
from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.wiring import project_in
from nextpick.core.access_settings import OperationsSettings

_CHECK_INTERVAL = 0.5


def following_inputs(root: Path, operations: OperationsSettings) -> AbstractContextManager[None]:
    return _Followers(root, operations).tending("Starting an input", _CHECK_INTERVAL)


class _Followers(PerProject):
    def _processes_for(self, name: str) -> list[Tended]:
        return [self._follower(name, each) for each in settings_in(self._root, name).inputs.by_name()]

    def _follower(self, project: str, name: str) -> Tended:
        run = partial(_run, self._root, project, name)
        return Tended(SideProcess(f'The input "{name}" of "{project}"', self._operations, run))


def _run(root: Path, project_name: str, name: str) -> None:
    from nextpick.connectors.inputs.running import follow

    with project_in(root, name=project_name) as project:
        # It may be ended at any moment, as by a crash.
        follow(project, name, Event(), explained)
