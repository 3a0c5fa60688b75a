"""The archive's tables, and the rows that records become. Both writers make their rows here."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias, TypeGuard

import msgspec
import polars as pl
import xxhash

from nextpick.core.records import Deletion, Edit, Event, Merge, Record
from nextpick.core.times import DAY

# As in `Purged.session`, which is all that a finished erasure says about whose it was.
SLOTS = 1 << 16
_POLARS_TYPES = {"STRING": pl.String(), "DOUBLE": pl.Float64(), "INT": pl.Int32()}
# 0001-01-01 and 9999-12-31.
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896


class Table(NamedTuple):
    """No two rows share a `key`. A row with a `slot` is erased with its `owner`. `arrival` is when it reached us."""

    name: str
    key: str
    owner: str
    arrival: str
    columns: tuple[tuple[str, str], ...]

    @property
    def schema(self) -> dict[str, pl.DataType]:
        """Of a file. The `date` is in its folder's name."""
        return {name: _POLARS_TYPES[kind] for name, kind in self.columns}

    @property
    def sql_columns(self) -> str:
        return ", ".join(f"`{name}` {kind}" for name, kind in self.columns)

    def empty(self) -> pl.DataFrame:
        return pl.DataFrame(schema={**self.schema, "date": pl.Date()})


def _columns(**kinds: str) -> tuple[tuple[str, str], ...]:
    return tuple(kinds.items())


# Times are Unix seconds, since Hive before version 4 cannot read Parquet's own timestamps.
# The names avoid `user` and `time`, which are reserved words.
EVENTS = Table(
    "events",
    "event_id",
    "user_id",
    "received",
    _columns(event_id="STRING", type="STRING", user_id="STRING", item_id="STRING", unix_time="DOUBLE")
    + _columns(received="DOUBLE", value="DOUBLE", price="DOUBLE", basket="STRING", recommendation="STRING")
    + _columns(text="STRING", slot="INT"),
)
EDITS = Table(
    "edits",
    "edit_id",
    "subject_id",
    "unix_time",
    _columns(edit_id="STRING", subject="STRING", subject_id="STRING", action="STRING", fields="STRING")
    + _columns(unix_time="DOUBLE", slot="INT"),
)
MERGES = Table(
    "merges",
    "guest_id",
    "guest_id",
    "unix_time",
    _columns(guest_id="STRING", user_id="STRING", unix_time="DOUBLE", slot="INT"),
)
TABLES = (EVENTS, EDITS, MERGES)

Rows: TypeAlias = dict[Table, pl.DataFrame]

USER_EVENTS = """SELECT
    e.event_id, e.type, CASE WHEN e.received <= m.unix_time THEN m.user_id ELSE e.user_id END AS user_id, e.item_id,
    LEAST(e.unix_time, e.received) AS unix_time, e.value, e.price, e.basket, e.recommendation, e.text, e.`date`
FROM events e LEFT JOIN merges m ON m.guest_id = e.user_id"""


def slot_of(user: str) -> int:
    return (xxhash.xxh3_64_intdigest(user.encode()) >> 1) % SLOTS


def is_edit(record: Record) -> TypeGuard[Edit | Deletion]:
    return type(record) is Edit or (type(record) is Deletion and record.subject == "item")


def rows_of(records: Iterable[Record], *, people: bool) -> Rows:
    """Among `people` an item is a person, so its edits are erased with them. No row tells of an erasure."""
    found: dict[Table, list[tuple[Any, ...]]] = {table: [] for table in TABLES}
    events, edits, merges = found[EVENTS], found[EDITS], found[MERGES]
    for record in records:
        if type(record) is Event:
            events.append((*msgspec.structs.astuple(record), slot_of(record.user)))
        elif type(record) is Merge:
            merges.append((record.guest, record.user, record.time, slot_of(record.guest)))
        elif is_edit(record):
            edits.append(_edit_row(record, people))
    return {table: _frame(table, rows) for table, rows in found.items() if rows}


def _edit_row(change: Edit | Deletion, people: bool) -> tuple[Any, ...]:
    action, fields = "delete", None
    if isinstance(change, Edit):
        action, fields = "patch" if change.partial else "replace", msgspec.json.encode(change.fields, order="sorted")
    row = change.subject, change.id, action, fields and fields.decode(), float(change.time)
    slot = slot_of(change.id) if people or change.subject == "user" else None
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode(row)), *row, slot


def _frame(table: Table, rows: list[tuple[Any, ...]]) -> pl.DataFrame:
    # As in live state, an event dated after its arrival counts as happening then.
    day = (pl.min_horizontal("unix_time", pl.col(table.arrival)) // DAY).clip(_FIRST_DAY, _LAST_DAY)
    return pl.DataFrame(rows, table.schema, orient="row").with_columns(date=day.cast(pl.Int32).cast(pl.Date))


def hive_statements(url: str, database: str) -> list[str]:
    """For Hive and for Spark SQL alike."""
    statements = [f"CREATE DATABASE IF NOT EXISTS `{database}`", f"USE `{database}`"]
    for table in TABLES:
        location = f"{url}/{table.name}".replace("\\", "\\\\").replace("'", "\\'")
        statements += [
            f"CREATE EXTERNAL TABLE IF NOT EXISTS {table.name} ({table.sql_columns})\n"
            f"PARTITIONED BY (`date` DATE) STORED AS PARQUET LOCATION '{location}'",
            f"MSCK REPAIR TABLE {table.name}",
        ]
    return [*statements, f"CREATE VIEW IF NOT EXISTS user_events AS {USER_EVENTS}"]
