"""Chooses each back end by its URL. A driver is imported only if it is used, and nothing connects until it must."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nextpick.control.project import Project
from nextpick.core.backend_settings import BackendSettings
from nextpick.core.extras import needing_extra
from nextpick.core.settings import Settings
from nextpick.experiments.ledger import OpenLedger
from nextpick.storage.log import EventLog
from nextpick.storage.state import StateStore

if TYPE_CHECKING:
    from nextpick.control.database import ControlDatabase
    from nextpick.search.interface import IndexServer

CONTROL_FILE, LOG_FILE, STATE_FILE = "control.db", "log.db", "state.db"


@contextmanager
def opened_project(root: Path, name: str, folder: Path, settings: Settings) -> Iterator[Project]:
    urls = settings.backends
    with ExitStack() as stack:
        log = stack.enter_context(closing(open_log(urls, name, folder)))
        store = stack.enter_context(closing(open_store(urls.state or urls.database, name, folder)))
        control = stack.enter_context(closing(open_control(urls.database, root)))
        index = stack.enter_context(closing(_open_index(urls.search, name))) if urls.search else None
        project = Project(name, settings, folder, log, store, control, _ledger_opener(urls.database, name), index)
        # Under the people preset an item is a person, and erasure does not reach these copies.
        if urls.posts and settings.preset != "people":
            project.posts, project.details = (
                stack.enter_context(closing(each)) for each in _open_posts(urls.posts, name)
            )
        yield stack.enter_context(closing(project))


def open_log(urls: BackendSettings, project: str, folder: Path) -> EventLog:
    if not urls.database:
        from nextpick.backends.sql.log import SqliteLog

        return SqliteLog(folder / LOG_FILE)
    with needing_extra("postgres", "PostgreSQL"):
        from nextpick.backends.postgres.log import PostgresLog
    if not urls.log:
        return PostgresLog(urls.database, project)
    with needing_extra("kafka", "Kafka"):
        from nextpick.backends.kafka.log import KafkaLog
    return KafkaLog(urls.log, urls.database, project)


def open_store(url: str | None, project: str, folder: Path) -> StateStore:
    if url is None:
        from nextpick.backends.sql.state import SqliteStateStore

        return SqliteStateStore(folder / STATE_FILE)
    if url.startswith("redis"):
        from nextpick.backends.redis.state import RedisStateStore

        return RedisStateStore(url, project)
    if url.startswith("hbase"):
        from nextpick.backends.hbase.state import HBaseStateStore

        return HBaseStateStore(url, project)
    with needing_extra("postgres", "PostgreSQL"):
        from nextpick.backends.postgres.state import PostgresStateStore
    return PostgresStateStore(url, project)


def open_control(url: str | None, root: Path) -> "ControlDatabase":
    if url is None:
        from nextpick.backends.sql.control import SqliteControl

        return SqliteControl(root / CONTROL_FILE)
    with needing_extra("postgres", "PostgreSQL"):
        from nextpick.backends.postgres.control import PostgresControl
    return PostgresControl(url, root / "run")


def destroy_remote_data(urls: BackendSettings, project: str, folder: Path) -> None:
    """All but the project's rows of control data."""
    parts: list[Any] = []
    if urls.database:
        parts.append(open_log(urls, project, folder))
    parts += [open_store(url, project, folder) for url in (urls.state, urls.database) if url]
    if urls.search:
        parts.append(_open_index(urls.search, project))
    if urls.posts:
        parts += _open_posts(urls.posts, project)
    for part in parts:
        with closing(part):
            part.destroy()
    if urls.database:
        from nextpick.backends.postgres.ledger import destroy_ledger

        destroy_ledger(urls.database, project)


def _ledger_opener(url: str | None, project: str) -> OpenLedger:
    if url is None:
        from nextpick.backends.sql.ledger import SqliteLedger

        return SqliteLedger
    from nextpick.backends.postgres.ledger import postgres_ledger

    return postgres_ledger(url, project)


def _open_index(url: str, project: str) -> "IndexServer":
    from nextpick.backends.opensearch.server import OpenSearch

    return OpenSearch(url, project)


def _open_posts(url: str, project: str) -> tuple[Any, Any]:
    from nextpick.backends.hbase.details import HBaseDetailCache
    from nextpick.backends.hbase.posts import HBasePostStore

    return HBasePostStore(url, project), HBaseDetailCache(url, project)
