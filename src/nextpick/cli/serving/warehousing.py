"""Writes each project's archive in a process of its own, where the settings ask for one with no Spark."""

import time
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from nextpick.cli.layout import settings_in
from nextpick.cli.serving.per_project import PerProject, Tended
from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.wiring import project_in
from nextpick.core.settings import Settings

_TICK = 1.0


def warehousing(root: Path, settings: Settings) -> AbstractContextManager[None]:
    """`settings` are the default project's."""
    return _Writers(root, settings.operations).tending("Starting a warehouse's writer", _TICK)


class _Writers(PerProject):
    def _processes_for(self, name: str) -> list[Tended]:
        warehouse = settings_in(self._root, name).warehouse
        if warehouse.path is None or warehouse.uses_spark:
            return []
        archive = partial(_archive, self._root, name)
        return [Tended(SideProcess(f'The warehouse of "{name}"', self._operations, archive))]


def _archive(root: Path, name: str) -> None:
    from nextpick.warehouse.opening import open_archive
    from nextpick.warehouse.rounds import round_from_log, tend_follower

    with project_in(root, name=name) as project, open_archive(project, root) as archive:
        while True:
            round_from_log(project, archive, root, time.time())
            tend_follower(project)
            time.sleep(_TICK)
