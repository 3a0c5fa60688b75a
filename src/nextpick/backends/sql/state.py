"""The state store in SQLite.

When rows grow or are deleted, SQLite moves their neighbours between pages and leaves stale copies that `secure_delete`
never clears. So values live in slots, which are only ever appended or overwritten at the same size, and never move.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from sqlite3 import Connection

from nextpick.backends.sql.database import LOCK_WAIT, Database
from nextpick.backends.sql.group_commit import GroupCommit
from nextpick.backends.sql.migrations import Step, open_database
from nextpick.backends.sql.recent_reads import RecentReads
from nextpick.backends.sql.slot_seals import sealed
from nextpick.storage.state import Stored, Write

_KEYS = "(key TEXT PRIMARY KEY, version INTEGER NOT NULL, length INTEGER NOT NULL, slot INTEGER NOT NULL) WITHOUT ROWID"
STEPS: list[Step] = [
    [
        f"CREATE TABLE state {_KEYS}",
        "CREATE TABLE slots (slot INTEGER PRIMARY KEY, bytes BLOB NOT NULL)",
        "CREATE TABLE free_slots (size INTEGER, slot INTEGER, PRIMARY KEY (size, slot)) WITHOUT ROWID",
    ],
]

_PAGE = 500
_SELECT = "SELECT key, version, substr(bytes, 1, length) FROM state JOIN slots USING (slot)"
_GET_ONE = "SELECT version, substr(bytes, 1, length) FROM state JOIN slots USING (slot) WHERE key = ?"


class SqliteStateStore:
    def __init__(self, path: Path, lock_wait: float = LOCK_WAIT) -> None:
        self._database = open_database(path, STEPS, lock_wait)
        self._commits = GroupCommit(self._database)
        self._recent = RecentReads(self._database.commit_mark, partial(_get, self._database))

    def get(self, keys: Sequence[str]) -> list[Stored | None]:
        if len(keys) == 1:
            return [self._recent.get(keys[0])]
        found = {}
        for start in range(0, len(keys), _PAGE):
            page = keys[start : start + _PAGE]
            for key, version, value in self._database.query(
                f"{_SELECT} WHERE key IN (?{',?' * (len(page) - 1)})", page
            ):
                found[key] = Stored(version, value)
        return [found.get(key) for key in keys]

    def put(self, writes: Sequence[Write]) -> list[bool]:
        if not writes:
            return []
        made = self._commits.run(lambda connection: [_put(connection, write) for write in writes])
        # An erased user's profile is overwritten and not deleted, so that it keeps its version.
        self._database.purge_soon()
        return made

    def delete(self, keys: Sequence[str]) -> None:
        if keys:
            self._commits.run(lambda connection: _delete(connection, keys))
            self._database.purge()

    def scrub(self) -> None:
        # Keys do move between pages, so their table is written afresh. The dropped one is overwritten with zeros.
        with self._database.transaction() as connection:
            connection.execute(f"CREATE TABLE scrubbed {_KEYS}")
            connection.execute("INSERT INTO scrubbed SELECT * FROM state")
            connection.execute("DROP TABLE state")
            connection.execute("ALTER TABLE scrubbed RENAME TO state")
        self._database.purge()

    def scan(self, prefix: str, start: str = "") -> Iterator[tuple[str, Stored]]:
        # A page at a time: an open cursor would pin the WAL for as long as the caller takes.
        start = max(prefix, start)
        while rows := self._database.query(f"{_SELECT} WHERE key >= ? ORDER BY key LIMIT ?", (start, _PAGE)):
            for key, version, value in rows:
                if not key.startswith(prefix):
                    return
                yield key, Stored(version, value)
            start = rows[-1][0] + "\0"

    def close(self) -> None:
        self._database.close()


def _get(database: Database, key: str) -> Stored | None:
    return Stored(*rows[0]) if (rows := database.query(_GET_ONE, (key,))) else None


def _put(connection: Connection, write: Write) -> bool:
    version, length, slot = _entry(connection, write.key)
    if version != write.expected:
        return False
    size = _slot_size(len(write.value))
    if slot is not None and size != _slot_size(length):
        _free(connection, slot, length)
        slot = None
    if slot is None:
        slot = connection.execute("SELECT min(slot) FROM free_slots WHERE size = ?", (size,)).fetchone()[0]
        if slot is not None:
            connection.execute("DELETE FROM free_slots WHERE size = ? AND slot = ?", (size, slot))
    padded = sealed(write.key, write.version, write.value, size)
    if slot is None:
        slot = connection.execute("INSERT INTO slots (bytes) VALUES (?)", (padded,)).lastrowid
    else:
        connection.execute("UPDATE slots SET bytes = ? WHERE slot = ?", (padded, slot))
    connection.execute("REPLACE INTO state VALUES (?, ?, ?, ?)", (write.key, write.version, len(write.value), slot))
    return True


def _delete(connection: Connection, keys: Sequence[str]) -> None:
    for key in keys:
        _, length, slot = _entry(connection, key)
        if slot is not None:
            _free(connection, slot, length)
            connection.execute("DELETE FROM state WHERE key = ?", (key,))


def _entry(connection: Connection, key: str) -> tuple[int, int, int | None]:
    found = connection.execute("SELECT version, length, slot FROM state WHERE key = ?", (key,)).fetchone()
    return found or (0, 0, None)


def _free(connection: Connection, slot: int, length: int) -> None:
    size = _slot_size(length)
    connection.execute("UPDATE slots SET bytes = ? WHERE slot = ?", (bytes(size), slot))
    connection.execute("INSERT INTO free_slots VALUES (?, ?)", (size, slot))


def _slot_size(length: int) -> int:
    """The first of 64, 128, 192, 256, 384, 512, 768 and so on that is above the length."""
    step = 1 << max(length.bit_length() - 2, 6)
    return (length // step + 1) * step
