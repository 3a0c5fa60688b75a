"""Runs a project's pretrained model in a process of its own, since one text takes longer than many requests."""

import time
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from pathlib import Path

from nextpick.cli.layout import settings_in
from nextpick.cli.serving.per_project import PerProject, Tended
from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.serving.sole_process import SoleProcess
from nextpick.cli.wiring import control_in, project_in
from nextpick.core.access_settings import OperationsSettings

_TICK = 0.5


def embedding(root: Path, operations: OperationsSettings) -> AbstractContextManager[None]:
    return Embedders(root, operations).tending("Starting a text model", _TICK)


class Embedders(PerProject):
    """Of several servers, one embeds for each project. The vectors reach the others through the log."""

    def __init__(self, root: Path, operations: OperationsSettings) -> None:
        super().__init__(root, operations)
        self._opened = ExitStack()
        self._database = self._opened.enter_context(control_in(root))

    def close(self) -> None:
        super().close()
        self._opened.close()

    def _processes_for(self, name: str) -> list[Tended]:
        if (model := settings_in(self._root, name).text.model) is None:
            return []
        side = SideProcess(f'The text model of "{name}"', self._operations, partial(_embed, self._root, name, model))
        return [Tended(SoleProcess(self._database, f"embedder/{name}", side))]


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
