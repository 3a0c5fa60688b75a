"""A versioned schema. Each part of each project has its own, so that deleting it removes its files."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from hashlib import sha256
from typing import Any, TypeAlias

from psycopg import Cursor

from nextpick.backends.postgres.connections import BRIEF, LOCK_WAIT, PATIENT
from nextpick.backends.postgres.pool import Use, shared_pool
from nextpick.core.backend_settings import shown
from nextpick.core.errors import InvalidInput, NewerFormat

# The statements that take a schema from one version to the next. A released step is never changed.
Step: TypeAlias = Sequence[str]

WRITER_PATIENCE = LOCK_WAIT + BRIEF
# It leaves readers alone, and is released only once the commit can be seen.
TAKE_TURN = "LOCK TABLE {schema}.format IN EXCLUSIVE MODE"

_LONGEST_NAME = 63
_EXISTS = "SELECT 1 FROM pg_tables WHERE schemaname = %s AND tablename = 'format'"


def schema_name(part: str, project: str) -> str:
    name = f"nextpick_{part}_{project}"
    if len(name) <= _LONGEST_NAME and re.fullmatch(r"[\w-]+", name, re.ASCII):
        return name
    return f"nextpick_{part}.{sha256(project.encode()).hexdigest()[:32]}"


def lock_number(name: str) -> int:
    return int.from_bytes(sha256(f"nextpick/{name}".encode()).digest()[:8], "big", signed=True)


class Schema:
    """It is made or upgraded on first use. In statements, "{schema}" stands for its name."""

    def __init__(self, url: str, name: str, steps: Sequence[Step]) -> None:
        self.name, self._steps = name, steps
        self.pool = shared_pool(url)
        self._is_ready = self._is_closed = False

    def sql(self, statement: str) -> str:
        return _qualified(statement, self.name)

    def query(self, statement: str, parameters: Sequence[object] = (), patience: float = BRIEF) -> list[Any]:
        """One round trip."""
        self.prepare()
        use: Use = "reading" if patience <= BRIEF else "scanning"
        with self.pool.started(self.sql(statement), parameters, patience, use) as cursor:
            return cursor.fetchall()

    @contextmanager
    def transaction(self, *, alone: bool, use: Use = "writing", searched: bool = False) -> Iterator[Cursor[Any]]:
        """Durable once the block ends, and undone if it raises. Those that are `alone` run one at a time.

        If the schema is `searched`, statements need not name it.
        """
        self.prepare()
        opening = "BEGIN" + f"; {TAKE_TURN}" * alone + "; SET LOCAL search_path = {schema}" * searched
        with self._begun(self.sql(opening), use) as cursor:
            yield cursor

    def vacuum(self, table: str) -> None:
        self.prepare()
        with self.pool.started(self.sql(f"VACUUM (SKIP_LOCKED) {{schema}}.{table}"), None, PATIENT, "scanning"):
            pass

    def prepare(self) -> None:
        """Applies all the missing steps or none."""
        if self._is_ready:
            return
        with self.pool.started("SHOW server_encoding", None, BRIEF, "reading") as cursor:
            if (encoding := cursor.fetchall()[0][0]) != "UTF8":
                raise InvalidInput(
                    f"{shown(self.pool.url)} has the encoding {encoding}, which cannot hold every id. "
                    "Use a database made with ENCODING 'UTF8'."
                )
            version = self._version(cursor)
        if version != len(self._steps):
            with self._changing() as cursor:
                self._upgrade(cursor)
        self._is_ready = True

    def destroy(self) -> None:
        with self._changing() as cursor:
            cursor.execute(self.sql("DROP SCHEMA IF EXISTS {schema} CASCADE"))
        self._is_ready = False

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self.pool.leave()

    @contextmanager
    def _begun(self, opening: str, use: Use) -> Iterator[Cursor[Any]]:
        with self.pool.started(opening, None, PATIENT if use == "scanning" else WRITER_PATIENCE, use) as cursor:
            yield cursor
            cursor.connection.commit()

    @contextmanager
    def _changing(self) -> Iterator[Cursor[Any]]:
        with self._begun(f"BEGIN; SELECT pg_advisory_xact_lock({lock_number(self.name)})", "scanning") as cursor:
            yield cursor

    def _upgrade(self, cursor: Cursor[Any]) -> None:
        # Asked again under the lock, since another process may have got there first.
        if (version := self._version(cursor)) is None:
            cursor.execute(self.sql("CREATE SCHEMA {schema}"))
            cursor.execute(self.sql("CREATE TABLE {schema}.format AS SELECT 0 AS version"))
            # A table with no key could not be updated in a database that publishes all its tables.
            cursor.execute(self.sql("ALTER TABLE {schema}.format REPLICA IDENTITY FULL"))
        for step in self._steps[version or 0 :]:
            for statement in step:
                cursor.execute(self.sql(statement))
        cursor.execute(self.sql("UPDATE {schema}.format SET version = %s"), [len(self._steps)])

    def _version(self, cursor: Cursor[Any]) -> int | None:
        if not cursor.execute(_EXISTS, [self.name]).fetchall():
            return None
        version: int = cursor.execute(self.sql("SELECT version FROM {schema}.format")).fetchall()[0][0]
        if version > len(self._steps):
            raise NewerFormat(
                f"The schema {self.name} of {shown(self.pool.url)} has format {version}, and this release reads up "
                f"to {len(self._steps)}. Upgrade nextpick to open it."
            )
        return version


@lru_cache(1024)
def _qualified(statement: str, name: str) -> str:
    return statement.replace("{schema}", f'"{name}"')
