"""The event log in one PostgreSQL table.

A sequence would let a later position commit before an earlier one, which a reader would then never see. So writers
take turns, and number their rows on from the highest. Appends that arrive together share a turn.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple, cast

from nextpick.backends.postgres import log_browsing
from nextpick.backends.postgres.connections import PATIENT
from nextpick.backends.postgres.escaping import escaped
from nextpick.backends.postgres.gathering import Gathering
from nextpick.backends.postgres.log_rows import READ_COLUMNS, RESTORE, Row, batch_of, documents, row_of
from nextpick.backends.postgres.log_writing import Writer
from nextpick.backends.postgres.schema import Schema, Step, schema_name
from nextpick.backends.sql.database import id_hash
from nextpick.core.errors import Conflict
from nextpick.core.records import Batch, Merge, Record
from nextpick.storage.log import Census, EventPage, EventQuery, UserPage

STEPS: list[Step] = [
    [
        # Only erasure and expiry leave dead rows, so a single one calls for a vacuum.
        """CREATE TABLE {schema}.log (
            position bigint PRIMARY KEY, owner bigint, about bigint,
            time float8, received float8, value float8, price float8, escaped boolean, kind text NOT NULL,
            id text COLLATE "C", type text COLLATE "C", "user" text COLLATE "C", item text COLLATE "C",
            basket text, recommendation text, text text, body text COLLATE "C"
        ) WITH (autovacuum_vacuum_threshold = 0, autovacuum_vacuum_scale_factor = 0, vacuum_index_cleanup = on)""",
        # The planner's statistics would keep samples of these after an erasure.
        """ALTER TABLE {schema}.log ALTER id SET STATISTICS 0, ALTER "user" SET STATISTICS 0,
            ALTER item SET STATISTICS 0, ALTER basket SET STATISTICS 0, ALTER recommendation SET STATISTICS 0,
            ALTER text SET STATISTICS 0, ALTER body SET STATISTICS 0""",
        "CREATE UNIQUE INDEX log_by_id ON {schema}.log (id) WHERE id IS NOT NULL",
        "CREATE INDEX log_by_owner ON {schema}.log (owner, position) WHERE owner IS NOT NULL",
        "CREATE INDEX log_by_about ON {schema}.log (about, position) WHERE about IS NOT NULL",
        "CREATE INDEX log_erasures ON {schema}.log (position) WHERE kind = 'erasure'",
        "CREATE INDEX log_purges ON {schema}.log (time, position) WHERE kind = 'purged'",
        "CREATE TABLE {schema}.mark (single boolean PRIMARY KEY DEFAULT true, mark bytea NOT NULL)",
    ],
]

_SELECT = f"SELECT {READ_COLUMNS} FROM {{schema}}.log"
_READ = f"{_SELECT} WHERE position > %s::bigint AND kind <> 'erased' ORDER BY position LIMIT %s::bigint"
# OFFSET 0 keeps the planner from trading a look-up in an index for a walk through the whole log.
_READ_USERS = f"""
    SELECT found.* FROM (
        SELECT %s::bigint, %s::text COLLATE "C"
        UNION SELECT about, item FROM {{schema}}.log WHERE owner = %s AND "user" = %s AND kind = 'merge'
    ) AS who (hash, name), LATERAL ({_SELECT} WHERE owner = who.hash AND "user" = who.name OFFSET 0) AS found
    ORDER BY position"""
_READ_ITEMS = f"{_SELECT} WHERE (item = %s AND kind = 'event') OR kind = 'retraction' ORDER BY position"
_READ_CONCERNING = f"""
    SELECT found.* FROM unnest(%s::bigint[]) AS hash,
        LATERAL ({_SELECT} WHERE owner = hash AND position > %s OFFSET 0) AS found
    UNION
    SELECT found.* FROM unnest(%s::bigint[]) AS hash,
        LATERAL ({_SELECT} WHERE about = hash AND position > %s OFFSET 0) AS found
    ORDER BY position"""
_READ_ERASURES = f"{_SELECT} WHERE kind = 'erasure' ORDER BY position"
_LAST = "SELECT coalesce(max(position), 0) FROM {schema}.log"
_LAST_PURGED = """
    SELECT position FROM {schema}.log WHERE kind = 'purged' AND time <= %s ORDER BY time DESC, position DESC LIMIT 1"""
_CENSUS = """SELECT
    (SELECT count(*) FROM {schema}.log WHERE id IS NOT NULL),
    (SELECT count(DISTINCT owner) FROM {schema}.log WHERE owner IS NOT NULL)"""
_MARK = "SELECT (SELECT mark FROM {schema}.mark)"
_SET_MARK = "INSERT INTO {schema}.mark (mark) VALUES (%s) ON CONFLICT (single) DO UPDATE SET mark = excluded.mark"


class Erasure(NamedTuple):
    """A call of `erase`, in its place among records."""

    user: str
    time: float
    also_item: bool


class PostgresLog:
    def __init__(self, url: str, project: str) -> None:
        self._schema = Schema(url, schema_name("log", project), STEPS)
        self._appends = Gathering(self._append, all_or_none=True)

    def append(self, records: Sequence[Record]) -> int:
        return sum(self._appends.write(list(map(row_of, records))))

    def merge(self, merge: Merge) -> Merge | None:
        with self._writing() as writer:
            return writer.merge(merge)

    def mark(self) -> bytes | None:
        """How far another log has been copied into this one, in that log's own terms."""
        mark: bytes | None = self._schema.query(_MARK)[0][0]
        return mark

    def append_marked(
        self, records: Sequence[Record | Erasure], expected: bytes | None, mark: Callable[[list[bool]], bytes]
    ) -> list[bool] | None:
        """If the mark is as expected, moves it, and says which records were new. Otherwise changes nothing.

        `mark` makes the next one from that answer. A merge obeys the rule of `merge`.
        """
        new: list[bool] = []
        with self._writing() as writer:
            if writer.run(_MARK).fetchall()[0][0] != expected:
                return None
            for is_plain, alike in groupby(records, _is_plain):
                run = list(alike)
                new += writer.append(cast(list[Record], run)) if is_plain else [_obey(writer, record) for record in run]
            writer.run(_SET_MARK, [mark(new)])
        return new

    def restore(self, batch: Batch) -> None:
        """Stores another log's records at the positions that they had there, which must be past all those here."""
        rows = list(map(row_of, batch.records))
        for row, position in zip(rows, batch.positions, strict=True):
            row.position = position
        with self._writing() as writer:
            last = writer.run(_LAST).fetchall()[0][0]
            if rows and min(batch.positions) <= last:
                raise Conflict(f"The log in PostgreSQL already has records up to {last}. Use an empty database.")
            for document, _ in documents(rows):
                writer.run(RESTORE, [document])

    def read(self, after: int, limit: int) -> Batch:
        return batch_of(self._schema.query(_READ, (after, limit)))

    def last_position(self) -> int:
        position: int = self._schema.query(_LAST)[0][0]
        return position

    def records_of(self, user: str) -> Batch:
        return batch_of(self._schema.query(_READ_USERS, (id_hash(user), escaped(user)) * 2, PATIENT))

    def events_with(self, item: str) -> Batch:
        return batch_of(self._schema.query(_READ_ITEMS, [escaped(item)], PATIENT))

    def concerning(self, after: int, users: Collection[str], subjects: Collection[str]) -> Batch:
        owners, others = (list(map(id_hash, ids)) for ids in (users, subjects))
        return batch_of(self._schema.query(_READ_CONCERNING, (owners, after, others, after)))

    def erase(self, user: str, time: float, *, also_item: bool) -> None:
        with self._writing() as writer:
            writer.erase(user, time, also_item)

    def erasures(self) -> Batch:
        return batch_of(self._schema.query(_READ_ERASURES))

    def finish_erasures(self, replacements: Mapping[int, Record]) -> None:
        with self._writing() as writer:
            writer.replace_tombstones(replacements)

    def expire(self, dropped: Sequence[int], mentioned: Sequence[int]) -> None:
        with self._writing() as writer:
            writer.expire(dropped, mentioned)

    def last_erasure(self, before: float) -> int:
        return next((position for (position,) in self._schema.query(_LAST_PURGED, [before])), 0)

    def events_before(self, before: int, limit: int, wanted: EventQuery) -> EventPage:
        return log_browsing.events_before(self._schema, before, limit, wanted)

    def users_before(self, before: int, limit: int, text: str) -> UserPage:
        return log_browsing.users_before(self._schema, before, limit, text)

    def events_by_minute(self, after: int, upto: int) -> list[tuple[str, int, int]]:
        return log_browsing.events_by_minute(self._schema, after, upto)

    def census(self) -> Census:
        return Census(*self._schema.query(_CENSUS, (), PATIENT)[0])

    def destroy(self) -> None:
        self._schema.destroy()

    def close(self) -> None:
        self._schema.close()

    @contextmanager
    def _writing(self) -> Iterator[Writer]:
        with self._schema.transaction(alone=True) as cursor:
            yield Writer(self._schema, cursor)

    def _append(self, rows: Sequence[Row]) -> list[bool]:
        # Encoded first, so that other machines do not wait for it.
        prepared = list(documents(rows))
        with self._writing() as writer:
            return writer.send(prepared)


def _obey(writer: Writer, record: Record | Erasure) -> bool:
    if isinstance(record, Erasure):
        writer.erase(*record)
    return not isinstance(record, Merge) or writer.merge(record) is None


def _is_plain(record: Record | Erasure) -> bool:
    return not isinstance(record, Merge | Erasure)
