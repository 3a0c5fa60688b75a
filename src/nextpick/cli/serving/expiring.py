"""Removes each project's old data once a day, in a process of its own, where the settings ask for that."""

import logging
import time
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from nextpick.cli.layout import settings_in
from nextpick.cli.serving.logs import about
from nextpick.cli.serving.per_project import PerProject, Tended
from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.wiring import project_in
from nextpick.control.project import DEFAULT_PROJECT
from nextpick.control.retention_schedule import expiry_turn, is_due
from nextpick.core.settings import Settings

_TICK = 5.0

logger = logging.getLogger(__name__)


def expiring(root: Path, settings: Settings) -> AbstractContextManager[None]:
    """`settings` are the default project's. Another's are read once, as its workers read them."""
    return _Expiries(root, settings).tending("Starting expiry", _TICK)


class _Expiries(PerProject):
    def __init__(self, root: Path, settings: Settings) -> None:
        super().__init__(root, settings.operations)
        self._settings = settings

    def _processes_for(self, name: str) -> list[Tended]:
        own = self._settings if name == DEFAULT_PROJECT else settings_in(self._root, name)

        def has_work() -> bool:
            with project_in(self._root, own, name) as project:
                return is_due(project, time.time())

        process = SideProcess(f'Expiry in "{name}"', self._operations, partial(_run, self._root, name, own))
        return [Tended(process, has_work)] if own.retention.is_set else []


def _run(root: Path, name: str, settings: Settings) -> None:
    from nextpick.control.retention import expire

    with project_in(root, settings, name) as project, expiry_turn(project):
        # Another server may have done it while this one waited.
        if is_due(project, now := time.time()):
            gone = expire(project, now)
            message = "Expired %d events, %d edits, %d memories of what was served and %d stored lists."
            logger.info(message, gone.events, gone.edits, gone.served, gone.lists, extra=about(name))
