"""The log's rows, which are laid out as in SQLite. Many travel to the server as one JSON document."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from nextpick.backends.postgres.escaping import escaped, unescaped
from nextpick.backends.sql.database import id_hash
from nextpick.backends.sql.log_rows import other_row
from nextpick.core.errors import NewerFormat
from nextpick.core.records import Batch, Event, Mention, Record

_EVENT_COLUMNS = 'id, type, "user", item, time, received, value, price, basket, recommendation, text'
READ_COLUMNS = f"position, body, escaped, {_EVENT_COLUMNS}"

_STORED = f"{_EVENT_COLUMNS}, owner, about, body, escaped"
_SENT = """ROWS FROM (json_to_recordset(%s::json) AS (
    id text, type text, "user" text, item text, time float8, received float8, value float8, price float8, basket text,
    recommendation text, text text, owner bigint, about bigint, body text, escaped boolean, kind text, position bigint
)) WITH ORDINALITY AS sent"""
# Gives the places, from 1, of the rows that were left out. The last is never deleted, so no position is used twice.
APPEND = f"""
    WITH top AS (SELECT coalesce(max(position), 0) AS last FROM {{schema}}.log), stored AS (
        INSERT INTO {{schema}}.log (position, kind, {_STORED})
        SELECT (SELECT last FROM top) + ordinality, coalesce(kind, 'event'), {_STORED} FROM {_SENT}
        ON CONFLICT (id) WHERE id IS NOT NULL DO NOTHING RETURNING position
    )
    SELECT generate_series(1, %s::bigint) EXCEPT SELECT position - (SELECT last FROM top) FROM stored"""
RESTORE = f"""
    INSERT INTO {{schema}}.log (position, kind, {_STORED})
    SELECT position, coalesce(kind, 'event'), {_STORED} FROM {_SENT}"""

_ROWS_PER_DOCUMENT = 5000
_decode = msgspec.json.Decoder(Record).decode


class Row(Struct, omit_defaults=True, gc=False):
    """It starts with an event's fields. `escaped` is set if any text differs from what it stands for."""

    id: str | None = None
    type: str | None = None
    user: str | None = None
    item: str | None = None
    time: float | None = None
    received: float | None = None
    value: float | None = None
    price: float | None = None
    basket: str | None = None
    recommendation: str | None = None
    text: str | None = None
    owner: int | None = None
    about: int | None = None
    body: str | None = None
    escaped: bool | None = None
    kind: str | None = None
    position: int | None = None


def row_of(record: Record) -> Row:
    values: Any
    if type(record) is Event:
        values = *astuple(record), id_hash(record.user)
        return Row(*values)
    values = other_row(record)
    kind, user, owner, item, about, time, body = values
    return Row(kind=kind, user=user, owner=owner, item=item, about=about, time=time, body=body)


def documents(rows: Sequence[Row]) -> Iterator[tuple[str, int]]:
    """Each with its number of rows."""
    for start in range(0, len(rows), _ROWS_PER_DOCUMENT):
        some = rows[start : start + _ROWS_PER_DOCUMENT]
        document = msgspec.json.encode(some)
        if b"\\u0000" in document or b"\\u0001" in document:
            document = msgspec.json.encode(list(map(_escaped_row, some)))
        yield document.decode(), len(some)


def batch_of(rows: Sequence[Any]) -> Batch:
    """Takes rows of READ_COLUMNS."""
    records = [_uncommon_record(*row) if row[3] is None or row[2] else Event(*row[3:]) for row in rows]
    return Batch([row[0] for row in rows], records)


def _escaped_row(row: Row) -> Row:
    safe = Row(*map(escaped, astuple(row)))
    if safe != row:
        safe.escaped = True
    return safe


def _uncommon_record(position: int, body: str | None, _: object, *columns: Any) -> Record:
    if body is None:
        id, type, _, item, *_ = values = list(map(unescaped, columns))
        return Mention(item, type) if id is None else Event(*values)
    try:
        record: Record = _decode(body)
    except msgspec.ValidationError as error:
        raise NewerFormat(
            f"Record {position} of the log is unknown to this release ({error}). Upgrade nextpick."
        ) from None
    return record
