"""Looks for damage in the folder's databases while the server runs, since neither a start nor a request has time."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from nextpick.backends.opening import LOG_FILE, STATE_FILE
from nextpick.backends.sql.soundness import file_damage, state_damage
from nextpick.cli.folder_locks import held
from nextpick.cli.layout import project_folder, project_names, settings_in
from nextpick.cli.mending import damaged_log, mend_state
from nextpick.cli.serving.duties import Stopping, repeated
from nextpick.cli.serving.logs import about
from nextpick.cli.serving.side_process import SideProcess
from nextpick.control.project import DEFAULT_PROJECT
from nextpick.core.settings import Settings
from nextpick.core.times import DAY, MINUTE

# The wait before a file's first check, and the least between two.
_WAITS = {STATE_FILE: (10.0, MINUTE), LOG_FILE: (10 * MINUTE, DAY)}
# A check is followed by a rest of at least this many times its CPU time.
_REST_PER_CHECK = 200

logger = logging.getLogger(__name__)


@contextmanager
def auditing(root: Path, settings: Settings) -> Iterator[None]:
    """`settings` are the default project's, as the server read them at its start."""
    auditor = Auditor(root.absolute(), settings)
    try:
        with repeated("Checking the databases", 2.0, lambda stopping: auditor.check(time.monotonic(), stopping)):
            yield
    finally:
        auditor.close()


class Auditor:
    def __init__(self, root: Path, settings: Settings) -> None:
        self._root, self._settings = root, settings
        self._due: dict[Path, float] = {}
        self._mending: dict[str, SideProcess] = {}

    def check(self, now: float, stopping: Stopping) -> None:
        for name in project_names(self._root):
            for file, (first, least) in _WAITS.items():
                path = project_folder(self._root, name) / file
                if now >= self._due.setdefault(path, now + first) and path.exists():
                    started = time.thread_time()
                    (self._check_state if file == STATE_FILE else self._check_log)(name, path, stopping)
                    self._due[path] = now + max(least, _REST_PER_CHECK * (time.thread_time() - started))

    def close(self) -> None:
        for process in self._mending.values():
            process.close()

    def _check_state(self, name: str, path: Path, stopping: Stopping) -> None:
        if state_damage(path, stopping.is_set):
            settings = self._settings if name == DEFAULT_PROJECT else settings_in(self._root, name)
            process = SideProcess("Mending", self._settings.operations, partial(_mend, path.parent, settings))
            self._mending.setdefault(name, process).keep_running()

    def _check_log(self, name: str, path: Path, stopping: Stopping) -> None:
        if damage := file_damage(path, stopping.is_set):
            logger.error("%s", damaged_log(path.parent, damage), extra=about(name))


def _mend(folder: Path, settings: Settings) -> None:
    with held(folder):
        mend_state(folder, settings)
