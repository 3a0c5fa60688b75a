"""Crawls each project in a process of its own, so that parsing never delays a request. With no feeds, none runs."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from nextpick.cli.layout import settings_in
from nextpick.cli.serving.per_project import PerProject, Tended
from nextpick.cli.serving.side_process import SideProcess
from nextpick.cli.serving.sole_process import SoleProcess
from nextpick.cli.wiring import control_in, project_in
from nextpick.control.database import ControlDatabase
from nextpick.control.feeds import Feeds
from nextpick.core.access_settings import OperationsSettings
from nextpick.core.times import parse_duration

_TICK = 0.5


@contextmanager
def crawling(root: Path, operations: OperationsSettings) -> Iterator[None]:
    with control_in(root) as database, Crawlers(root, database, operations).tending("Starting a crawler", _TICK):
        yield


class Crawlers(PerProject):
    """Of several servers on one folder or in a fleet, one crawls each project. Another takes over when it stops."""

    def __init__(self, root: Path, database: ControlDatabase, operations: OperationsSettings) -> None:
        super().__init__(root, operations)
        self._database = database

    def _processes_for(self, name: str) -> list[Tended]:
        settings, feeds = settings_in(self._root, name), Feeds(self._database, name)
        # Linking plans a round too, but links may also have come in with imported users.
        if settings.preset == "news" and feeds.next_round() is None:
            feeds.plan_round(time.time() + parse_duration(settings.feeds.linked_interval))
        side = SideProcess(f'The crawler of "{name}"', self._operations, partial(_crawl, self._root, name))
        return [Tended(SoleProcess(self._database, f"crawler/{name}", side), lambda: feeds.has_work(time.time()))]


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
