"""Runs a project's pretrained model in a process of its own, since one text takes longer than many requests."""

import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.serving.sole_process import SoleProcess
from nextpick.cli.wiring import control_in, project_in, project_names, settings_in
from nextpick.core.access_settings import OperationsSettings

_TICK = 0.5


class Embedders:
    """Of several servers, one embeds for each project. The vectors reach the others through the log."""

    def __init__(self, root: Path, operations: OperationsSettings) -> None:
        self._root, self._operations = root, operations
        self._processes: dict[str, SoleProcess | None] = {}
        self._opened = ExitStack()
        self._database = self._opened.enter_context(control_in(root))

    def tend(self) -> None:
        """Call it often, from one thread."""
        names = project_names(self._root)
        for name in self._processes.keys() - set(names):
            if process := self._processes.pop(name):
                process.close()
        # First, since the rest fails while the database is down.
        for process in filter(None, self._processes.values()):
            process.stop_if_deposed()
        for name in names:
            if name not in self._processes:
                self._processes[name] = self._process_for(name)
            if process := self._processes[name]:
                process.keep_running()

    def close(self) -> None:
        for process in filter(None, self._processes.values()):
            process.close()
        self._opened.close()

    def _process_for(self, name: str) -> SoleProcess | None:
        if (model := settings_in(self._root, name).text.model) is None:
            return None
        side = SideProcess(f'The text model of "{name}"', self._operations, partial(_embed, self._root, name, model))
        return SoleProcess(self._database, f"embedder/{name}", side)


def _embed(root: Path, name: str, model: str) -> None:
    from nextpick.connectors.embedding import Embedder, Pretrained

    with project_in(root, name=name) as project:
        embedder = Embedder(project, Pretrained(model))
        while True:
            for _ in embedder.catch_up(time.time()):
                pass
            # Lets go of the changes that a checkpoint now covers.
            project.follower.maintain()
            time.sleep(_TICK)
