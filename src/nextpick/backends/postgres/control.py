"""The control database on PostgreSQL. All projects share it, in the schema "nextpick"."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

import psycopg
from sqlalchemy import Connection, create_engine, exc

from nextpick.backends.postgres import connections, dialect
from nextpick.backends.postgres.escaping import escape_all_text
from nextpick.backends.postgres.lock import AdvisoryLock
from nextpick.backends.postgres.schema import TAKE_TURN, WRITER_PATIENCE, Schema, Step
from nextpick.core.backend_settings import shown
from nextpick.core.errors import Unavailable
from nextpick.storage.locks import SharedLock

SCHEMA = "nextpick"
MOST_CONNECTIONS = 4
# A reader trusts the revision for this long after asking, and a writer waits as long after its commit. So a change
# holds everywhere by the time its call returns, and a busy worker asks 100 times a second and not several a request.
LEASE = 0.01

# Each subject in control/ makes and upgrades its own tables.
STEPS: list[Step] = [
    [
        'CREATE TABLE {schema}.formats (subject text COLLATE "C" PRIMARY KEY, version bigint NOT NULL)',
        # Random, so that a database restored from a backup never repeats one.
        "CREATE TABLE {schema}.revision (single boolean PRIMARY KEY DEFAULT true, revision uuid NOT NULL)",
        "INSERT INTO {schema}.revision (revision) VALUES (gen_random_uuid())",
    ]
]
_REVISE = "UPDATE revision SET revision = gen_random_uuid() WHERE pg_current_xact_id_if_assigned() IS NOT NULL"


class PostgresControl:
    is_shared = True

    def __init__(self, url: str, shared_folder: Path) -> None:
        self._url, self.shared_folder = url, shared_folder
        self._schema = Schema(url, SCHEMA, STEPS)
        self._engine = create_engine(
            dialect.URL,
            creator=self._connect,
            pool_size=1,
            max_overflow=MOST_CONNECTIONS - 1,
            pool_timeout=connections.BRIEF,
            pool_pre_ping=True,
            hide_parameters=True,
            use_native_hstore=False,
        )
        self._known: tuple[float, object] = (0.0, None)
        self._writing = Lock()

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator[Connection]:
        if not writing:
            with self._begun("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY") as connection:
                yield connection
            return
        # Writers queue here, so that they do not hold all the connections while they wait.
        with self._writing, self._begun(self._schema.sql(TAKE_TURN)) as connection:
            yield connection
            has_changed = connection.exec_driver_sql(_REVISE).rowcount
        if has_changed:
            # A little over, since clocks run at slightly different rates.
            time.sleep(LEASE * 1.1)

    def revision(self) -> object:
        until, revision = self._known
        if (now := time.monotonic()) >= until:
            revision = self._schema.query("SELECT revision FROM {schema}.revision")[0][0]
            self._known = now + LEASE, revision
        return revision

    def lock(self, name: str) -> SharedLock:
        return AdvisoryLock(self._url, name)

    def close(self) -> None:
        self._engine.dispose()
        self._schema.close()

    @contextmanager
    def _begun(self, opening: str) -> Iterator[Connection]:
        self._schema.prepare()
        self._schema.pool.refuse_if_hung()
        try:
            with self._engine.begin() as connection:
                driver = connection.connection.driver_connection
                assert isinstance(driver, connections.Connection)
                driver.patience = WRITER_PATIENCE
                try:
                    connection.exec_driver_sql(opening)
                    yield connection
                finally:
                    driver.patience = connections.BRIEF
        except exc.IntegrityError:
            raise
        except exc.DBAPIError as error:
            raise self._schema.pool.failure(error.orig or error) from error
        except psycopg.Error as error:
            raise self._schema.pool.failure(error) from error
        except exc.TimeoutError as error:
            raise Unavailable(f"{shown(self._url)} is too slow to keep up. Try again, and check its load.") from error

    def _connect(self) -> connections.Connection:
        connection = connections.connect(self._url, search_path=SCHEMA)
        connection.autocommit = False
        escape_all_text(connection)
        return connection
