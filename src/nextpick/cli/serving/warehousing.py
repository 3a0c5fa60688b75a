"""Writes each project's archive in a process of its own, where the settings ask for one with no Spark."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from nextpick.cli.serving.duties import Stopping, repeated
from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.wiring import project_in, project_names, settings_in
from nextpick.core.settings import Settings

_TICK = 1.0


@contextmanager
def warehousing(root: Path, settings: Settings) -> Iterator[None]:
    """`settings` are the default project's."""
    processes: dict[str, SideProcess | None] = {}

    def process_for(name: str) -> SideProcess | None:
        warehouse = settings_in(root, name).warehouse
        if warehouse.path is None or warehouse.uses_spark:
            return None
        return SideProcess(f'The warehouse of "{name}"', settings.operations, partial(_archive, root, name))

    def tend(_: Stopping) -> None:
        names = project_names(root)
        for name in processes.keys() - set(names):
            if process := processes.pop(name):
                process.close()
        # First, so that a mistake in a new project's settings keeps no other writer from restarting.
        for process in filter(None, processes.values()):
            process.keep_running()
        for name in names:
            if name not in processes:
                processes[name] = process_for(name)

    try:
        with repeated("Starting a warehouse's writer", _TICK, tend):
            yield
    finally:
        for process in filter(None, processes.values()):
            process.close()


def _archive(root: Path, name: str) -> None:
    from nextpick.warehouse.opening import open_archive
    from nextpick.warehouse.rounds import round_from_log, tend_follower

    with project_in(root, name=name) as project, open_archive(project, root) as archive:
        while True:
            round_from_log(project, archive, root, time.time())
            tend_follower(project)
            time.sleep(_TICK)
