"""The event log in one SQLite table."""

from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from sqlite3 import Connection
from typing import cast

import msgspec

from nextpick.backends.sql import log_browsing
from nextpick.backends.sql.database import LOCK_WAIT, id_hash
from nextpick.backends.sql.group_commit import GroupCommit
from nextpick.backends.sql.log_erasure import erase, replace_tombstones
from nextpick.backends.sql.log_expiry import expire
from nextpick.backends.sql.log_rows import (
    INSERT_OTHER,
    READ_COLUMNS,
    Statement,
    batch_of,
    event_inserts,
    merges_by,
    other_row,
)
from nextpick.backends.sql.log_tail import MOST_EVENTS, Tail
from nextpick.backends.sql.migrations import Step, open_database
from nextpick.core.records import Batch, Event, Merge, Record
from nextpick.storage.log import Census, EventPage, EventQuery, UserPage

STEPS: list[Step] = [
    [
        """CREATE TABLE log (
            position INTEGER PRIMARY KEY AUTOINCREMENT,
            kind TEXT NOT NULL,
            id TEXT, type TEXT, user TEXT, item TEXT, time REAL, received REAL,
            value REAL, price REAL, basket TEXT, recommendation TEXT, text TEXT,
            body TEXT, owner INTEGER, about INTEGER
        )""",
        "CREATE UNIQUE INDEX log_by_id ON log (id)",
        # These hold hashes of `user` and `item`, since the unused part of an index page keeps copies of old entries.
        "CREATE INDEX log_by_owner ON log (owner)",
        "CREATE INDEX log_by_about ON log (about) WHERE about IS NOT NULL",
        "CREATE INDEX log_erasures ON log (kind, time) WHERE kind = 'erasure' OR kind = 'purged'",
    ],
]

_READ = f"SELECT {READ_COLUMNS} FROM log WHERE position > ? AND kind <> 'erased' ORDER BY position LIMIT ?"
_READ_USERS = f"""
    SELECT {READ_COLUMNS} FROM log WHERE owner = ?1 AND user = ?2
    UNION ALL
    SELECT {READ_COLUMNS} FROM log WHERE (owner, user) IN (
        SELECT about, item FROM log WHERE owner = ?1 AND user = ?2 AND kind = 'merge'
    )
    ORDER BY position"""
_READ_ITEMS = f"SELECT {READ_COLUMNS} FROM log WHERE (item = ? AND kind = 'event') OR kind = 'retraction' ORDER BY 1"
_READ_CONCERNING = f"""
    SELECT {READ_COLUMNS} FROM log INDEXED BY log_by_owner
    WHERE owner IN (SELECT value FROM json_each(?2)) AND position > ?1
    UNION
    SELECT {READ_COLUMNS} FROM log INDEXED BY log_by_about
    WHERE about IN (SELECT value FROM json_each(?3)) AND about IS NOT NULL AND position > ?1
    ORDER BY position"""
_READ_ERASURES = f"SELECT {READ_COLUMNS} FROM log INDEXED BY log_erasures WHERE kind = 'erasure' ORDER BY position"
_ERASED_SINCE = "SELECT 1 FROM log NOT INDEXED WHERE position > ? AND kind IN ('erasure', 'purged') LIMIT 1"
_LAST_PURGED = "SELECT position FROM log WHERE kind = 'purged' AND time <= ? ORDER BY time DESC LIMIT 1"
# Only events have an id. Subtracting the other rows spares a scan of the ids, which are the largest index.
_CENSUS = """
    SELECT (SELECT count(*) FROM log) - (SELECT count(*) FROM log WHERE id IS NULL),
        (SELECT count(DISTINCT owner) FROM log)"""


class SqliteLog:
    def __init__(self, path: Path, lock_wait: float = LOCK_WAIT) -> None:
        self._database = open_database(path, STEPS, lock_wait)
        self._commits = GroupCommit(self._database)
        self._tail = Tail()
        self._last: tuple[bytes | None, int] = None, 0

    def append(self, records: Sequence[Record]) -> int:
        statements: list[Statement] = []
        events: list[Event] = []
        for kind, run in groupby(records, type):
            if kind is Event:
                statements += event_inserts(events := cast(list[Event], list(run)))
            else:
                statements += ((INSERT_OTHER, other_row(record)) for record in run)
        if not statements:
            return 0
        stored, last = self._commits.run(lambda connection: _insert(connection, statements))
        # Texts may be long, and the tail is bounded only by its count.
        if stored == len(events) == len(records) and not any(event.text for event in events):
            self._tail.add(last - stored, events)
        return stored

    def merge(self, merge: Merge) -> Merge | None:
        return self._commits.run(lambda connection: _merge(connection, merge))

    def read(self, after: int, limit: int) -> Batch:
        if after >= (last := self.last_position()):
            return Batch([], [])
        events = self._tail.take(after, limit)
        end = after + len(events)
        # An erasure is appended, so any that changed these events in the table comes after them.
        if not events or last - end > MOST_EVENTS or (end < last and self._database.query(_ERASED_SINCE, (end,))):
            return self._database.read(_READ, (after, limit), batch_of)
        batch = Batch(list(range(after + 1, end + 1)), list(events))
        if end < last and len(events) < limit:
            rest = self._database.read(_READ, (end, limit - len(events)), batch_of)
            return Batch(batch.positions + rest.positions, batch.records + rest.records)
        return batch

    def last_position(self) -> int:
        mark, (marked, position) = self._database.commit_mark.read(), self._last
        if mark is None or mark != marked:
            position = self._database.query("SELECT max(position) FROM log")[0][0] or 0
            self._last = mark, position
        return position

    def records_of(self, user: str) -> Batch:
        return self._database.read(_READ_USERS, (id_hash(user), user), batch_of)

    def events_with(self, item: str) -> Batch:
        return self._database.read(_READ_ITEMS, (item,), batch_of)

    def concerning(self, after: int, users: Collection[str], subjects: Collection[str]) -> Batch:
        hashes = [msgspec.json.encode(list(map(id_hash, ids))).decode() for ids in (users, subjects)]
        return self._database.read(_READ_CONCERNING, (after, *hashes), batch_of)

    def erase(self, user: str, time: float, *, also_item: bool) -> None:
        self._commits.run(lambda connection: erase(connection, user, time, also_item))
        self._database.purge()

    def erasures(self) -> Batch:
        return self._database.read(_READ_ERASURES, (), batch_of)

    def finish_erasures(self, replacements: Mapping[int, Record]) -> None:
        self._commits.run(lambda connection: replace_tombstones(connection, replacements))
        self._database.purge()

    def last_erasure(self, before: float) -> int:
        return next((position for (position,) in self._database.query(_LAST_PURGED, (before,))), 0)

    def expire(self, dropped: Sequence[int], mentioned: Sequence[int]) -> None:
        self._commits.run(lambda connection: expire(connection, dropped, mentioned))
        self._database.purge_soon()

    def events_before(self, before: int, limit: int, wanted: EventQuery) -> EventPage:
        return log_browsing.events_before(self._database, before, limit, wanted)

    def users_before(self, before: int, limit: int, text: str) -> UserPage:
        return log_browsing.users_before(self._database, before, limit, text)

    def events_by_minute(self, after: int, upto: int) -> list[tuple[str, int, int]]:
        return log_browsing.events_by_minute(self._database, after, upto)

    def census(self) -> Census:
        return Census(*self._database.query(_CENSUS)[0])

    def close(self) -> None:
        self._database.close()


def _insert(connection: Connection, statements: list[Statement]) -> tuple[int, int]:
    """How many rows were stored, and the position of the last."""
    cursor = connection.cursor()
    return sum(cursor.execute(*statement).rowcount for statement in statements), cursor.lastrowid or 0


def _merge(connection: Connection, merge: Merge) -> Merge | None:
    for role, name in (("guest", merge.guest), ("user", merge.guest), ("guest", merge.user)):
        if earlier := merges_by(connection, role, name):
            return next(iter(earlier.values()))
    connection.execute(INSERT_OTHER, other_row(merge))
    return None
