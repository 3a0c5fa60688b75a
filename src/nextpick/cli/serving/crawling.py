"""Crawls each project in a process of its own, so that parsing never delays a request. With no feeds, none runs."""

import time
from functools import partial
from pathlib import Path

from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.serving.sole_process import SoleProcess
from nextpick.cli.wiring import project_in, project_names, settings_in
from nextpick.control.database import ControlDatabase
from nextpick.control.feeds import Feeds
from nextpick.core.access_settings import OperationsSettings
from nextpick.core.times import parse_duration

_TICK = 0.5


class Crawlers:
    """Of several servers on one folder or in a fleet, one crawls each project. Another takes over when it stops."""

    def __init__(self, root: Path, database: ControlDatabase, operations: OperationsSettings) -> None:
        self._root, self._database, self._operations = root, database, operations
        self._projects: dict[str, tuple[Feeds, SoleProcess]] = {}

    def tend(self) -> None:
        """Call it often, from one thread."""
        names = project_names(self._root)
        # First, since the rest fails while the database is down.
        for _, process in self._projects.values():
            process.stop_if_deposed()
        for name in self._projects.keys() - set(names):
            self._projects.pop(name)[1].close()
        for name in names:
            if name not in self._projects:
                side = SideProcess(f'The crawler of "{name}"', self._operations, partial(_crawl, self._root, name))
                self._projects[name] = Feeds(self._database, name), SoleProcess(self._database, f"crawler/{name}", side)
                self._plan_first_round(name)
            feeds, process = self._projects[name]
            if feeds.has_work(time.time()):
                process.keep_running()

    def close(self) -> None:
        for _, process in self._projects.values():
            process.close()

    def _plan_first_round(self, name: str) -> None:
        """Linking plans one too, but links may also have come in with imported users."""
        feeds, settings = self._projects[name][0], settings_in(self._root, name)
        if settings.preset == "news" and feeds.next_round() is None:
            feeds.plan_round(time.time() + parse_duration(settings.feeds.linked_interval))


def _crawl(root: Path, name: str) -> None:
    from nextpick.connectors.feeds.poller import Poller
    from nextpick.control.feeds import feeds_of

    with project_in(root, name=name) as project:
        poller = Poller(project, feeds := feeds_of(project))
        while poller.is_busy() or feeds.has_work(time.time()):
            poller.start_due(time.time())
            # Lets go of the changes that a checkpoint now covers.
            project.follower.maintain()
            time.sleep(_TICK)
