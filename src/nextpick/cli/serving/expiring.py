"""Removes each project's old data once a day, in a process of its own, where the settings ask for that."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from nextpick.cli.serving.duties import Stopping, repeated
from nextpick.cli.serving.logs import about
from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.wiring import project_in, project_names, settings_in
from nextpick.control.project import DEFAULT_PROJECT
from nextpick.control.retention_schedule import expiry_turn, is_due
from nextpick.core.errors import NextpickError
from nextpick.core.settings import Settings

_TICK = 5.0

logger = logging.getLogger(__name__)


@contextmanager
def expiring(root: Path, settings: Settings) -> Iterator[None]:
    """`settings` are the default project's. Another's are read once, as its workers read them."""
    known: dict[str, tuple[Settings, SideProcess]] = {}

    def tend_one(name: str) -> None:
        if name not in known:
            own = settings if name == DEFAULT_PROJECT else settings_in(root, name)
            known[name] = own, SideProcess(f'Expiry in "{name}"', settings.operations, partial(_run, root, name, own))
        own, process = known[name]
        if own.retention.is_set:
            with project_in(root, own, name) as project:
                if is_due(project, time.time()):
                    process.keep_running()

    def tend(_: Stopping) -> None:
        names, faults = project_names(root), []
        for name in known.keys() - set(names):
            known.pop(name)[1].close()
        for name in names:
            try:
                tend_one(name)
            except NextpickError as error:
                # One project's broken settings must not let another's disk fill.
                faults.append(error)
        if faults:
            raise faults[0]

    try:
        with repeated("Starting expiry", _TICK, tend):
            yield
    finally:
        for _, process in known.values():
            process.close()


def _run(root: Path, name: str, settings: Settings) -> None:
    from nextpick.control.retention import expire

    with project_in(root, settings, name) as project, expiry_turn(project):
        # Another server may have done it while this one waited.
        if is_due(project, now := time.time()):
            gone = expire(project, now)
            message = "Expired %d events, %d edits, %d memories of what was served and %d stored lists."
            logger.info(message, gone.events, gone.edits, gone.served, gone.lists, extra=about(name))
