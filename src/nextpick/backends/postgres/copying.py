"""Copies the control data of every project from SQLite."""

from collections.abc import Iterable, Sequence

from sqlalchemy import JSON, Connection, MetaData, Table, Text, cast, column, delete, insert, select, table
from sqlalchemy.types import NullType
from xxhash import xxh3_64_intdigest

from nextpick.control.database import ControlDatabase
from nextpick.core.errors import Conflict

_ROWS_AT_ONCE = 5000
# The target keeps these for subjects that the source has never opened.
_FORMATS = "formats"


def copy_control(source: ControlDatabase, target: ControlDatabase) -> dict[str, int]:
    """Puts the source's tables in the place of the target's, all or nothing. Gives the rows of each.

    Tables are made as the source has them, and keep their formats, so this knows nothing of the subjects.
    """
    with source.transaction(writing=False) as reading, target.transaction(writing=True) as writing:
        (schema := MetaData()).reflect(reading)
        tables = [_portable(each) for each in schema.sorted_tables if each.name != _FORMATS]
        schema.drop_all(writing, tables)
        schema.create_all(writing, tables)
        formats = schema.tables[_FORMATS]
        for row in reading.execute(select(formats)).mappings():
            writing.execute(delete(formats).filter_by(subject=row["subject"]))
            writing.execute(insert(formats).values(dict(row)))
        return {each.name: _copy(reading, writing, each) for each in tables}


def _portable(reflected: Table) -> Table:
    for each in reflected.columns:
        each.type, each.autoincrement = each.type.as_generic(), False
    return reflected


def _copy(reading: Connection, writing: Connection, described: Table) -> int:
    # JSON travels as its text, which keeps a JSON null apart from a missing value.
    stored = select(*(cast(each, Text) if isinstance(each.type, JSON) else each for each in described.columns))
    names = described.columns.keys()
    untyped = table(described.name, *(column(name, NullType()) for name in names))
    for rows in reading.execute(stored).partitions(_ROWS_AT_ONCE):
        writing.execute(insert(untyped), [dict(zip(names, row, strict=True)) for row in rows])
    sent, arrived = _digest(reading.execute(stored)), _digest(writing.execute(stored))
    if sent != arrived:
        raise Conflict(
            f'The table "{described.name}" did not arrive as it was sent ({arrived[0]:,} of {sent[0]:,} rows), '
            "so no control data was copied. Stop the server, and try again."
        )
    return sent[0]


def _digest(rows: Iterable[Sequence[object]]) -> tuple[int, int]:
    """The number of rows, and a hash of their values that ignores their order."""
    hashes = [xxh3_64_intdigest(repr(tuple(row)).encode()) for row in rows]
    return len(hashes), sum(hashes)
