"""The log's rows. Events, and the mentions left of them, use columns; the rest are JSON."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from sqlite3 import Connection, Cursor
from typing import Any, TypeAlias

import msgspec
from msgspec.structs import astuple

from nextpick.backends.sql.database import id_hash
from nextpick.core.errors import NewerFormat, Unavailable
from nextpick.core.records import Batch, Deletion, Edit, Event, Mention, Merge, Purged, Record, Retraction

# In the order of Event's fields, so that rows and events convert with no Python code for each field.
_EVENT_COLUMNS = "id, type, user, item, time, received, value, price, basket, recommendation, text"
READ_COLUMNS = f"position, body, {_EVENT_COLUMNS}"
INSERT_OTHER = "INSERT INTO log (kind, user, owner, item, about, time, body) VALUES (?, ?, ?, ?, ?, ?, ?)"

# A statement takes up to 32,766 values. With few sizes, each is compiled once.
_ROWS_AT_ONCE = (2000, 500, 100, 20, 4, 1)

Statement: TypeAlias = tuple[str, Sequence[object]]

_decode = msgspec.json.Decoder(Record).decode


def event_inserts(events: Sequence[Event]) -> Iterator[Statement]:
    """Many rows to a statement, since each statement waits for the GIL. Nulls are slow to bind, so few are."""
    every = zip(_EVENT_COLUMNS.split(", "), zip(*map(astuple, events), strict=True), strict=True)
    columns = {name: values for name, values in every if values[0] is not None or values.count(None) < len(values)}
    owners = {user: id_hash(user) for user in set(columns["user"])}
    columns["owner"] = tuple(map(owners.__getitem__, columns["user"]))
    values, start = list(chain.from_iterable(zip(*columns.values(), strict=True))), 0
    for rows in _ROWS_AT_ONCE:
        while (end := start + rows * len(columns)) <= len(values):
            yield _insert(tuple(columns), rows), values[start:end]
            start = end


@lru_cache(128)
def _insert(columns: tuple[str, ...], rows: int) -> str:
    # A statement that no constraint can abort needs no journal of its own. The only one to ignore is a stored id.
    row = f"('event'{', ?' * len(columns)})"
    return f"INSERT OR IGNORE INTO log (kind, {', '.join(columns)}) VALUES {', '.join([row] * rows)}"


def other_row(record: Record) -> tuple[object, ...]:
    """A record with a `user` is filed under them, which is how it is found again and erased.

    `item` is whom or what else it is about.
    """
    kind, user, item, time = record.__struct_config__.tag, getattr(record, "user", None), None, None
    match record:
        case Edit(subject="user"):
            user = record.id
        case Deletion(subject="user"):
            kind, item, time = "erasure", record.id, record.time
        case Edit() | Deletion():
            item = record.id
        case Merge():
            item = record.guest
        case Retraction():
            item = record.item
        case Purged():
            time = record.time
    return kind, user, id_hash(user), item, id_hash(item), time, msgspec.json.encode(record).decode()


def merges_by(connection: Connection, role: str, name: str) -> dict[int, Merge]:
    """By position, those in which this id is the "guest", or the "user"."""
    rows = "about = ? AND item = ?" if role == "guest" else "owner = ? AND user = ?"
    found = connection.execute(f"SELECT position, body FROM log WHERE kind = 'merge' AND {rows}", (id_hash(name), name))
    return {position: msgspec.json.decode(body, type=Merge) for position, body in found}


def batch_of(cursor: Cursor) -> Batch:
    """Takes a cursor over READ_COLUMNS."""
    positions: list[int] = []
    records: list[Record] = []
    # Rows taken a few at a time stay in the processor's cache, and are gone before the collector has to look at them.
    while rows := cursor.fetchmany(128):
        positions += [row[0] for row in rows]
        records += [_other_record(*row) if row[2] is None else Event(*row[2:]) for row in rows]
    return Batch(positions, records)


def _other_record(
    position: int, body: str | None, id: None, type: str | None, user: object, item: str, *_: Any
) -> Record:
    try:
        return Mention(item, type) if body is None else _decode(body)
    except msgspec.ValidationError as error:
        raise NewerFormat(
            f"Record {position} of the log is unknown to this release ({error}). Upgrade nextpick."
        ) from None
    except msgspec.DecodeError:
        raise Unavailable(f"Record {position} of log.db is damaged. Restore the folder from a backup.") from None
