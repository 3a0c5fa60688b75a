"""Copies the log to the run's folder as Parquet, a stretch at a time. Only the catalog stays on the driver."""

from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as sql

from nextpick.core.progress import Progress
from nextpick.core.records import Deletion, Edit, Merge, Retraction
from nextpick.core.settings import Settings
from nextpick.evaluation.history import History, Stretch, read_stretches
from nextpick.state.interest import TAG
from nextpick.state.sessions import session_key
from nextpick.storage.log import EventLog
from nextpick.training.spark.cluster import Cluster

# Of a user with more, who is surely a robot, only the newest count.
MOST_EVENTS_PER_USER = 200_000
_BYTES_PER_FILE = 16 * 2**20

# A row is an event or, where it has an `edit`, a change to the user's fields.
ROWS = pa.schema(
    {
        "position": pa.int64(),
        "user": pa.string(),
        "key": pa.int64(),
        "time": pa.float64(),
        "item": pa.int32(),
        "type": pa.int32(),
        "value": pa.float32(),
        "basket": pa.string(),
        "text": pa.string(),
        "edit": pa.binary(),
    }
)
_MERGES = pa.schema({"until": pa.int64(), "guest": pa.string(), "account": pa.string(), "account_key": pa.int64()})
_RETRACTED = pa.schema({"position": pa.int64()})


class Staged(NamedTuple):
    """`catalog` is a history with no users and no events. `size` includes events that were taken back."""

    catalog: History
    rows: DataFrame
    size: int


class Spool:
    """Gathers rows until they are worth a file."""

    def __init__(self, cluster: Cluster, name: str, schema: pa.Schema) -> None:
        self._cluster, self._name, self._schema = cluster, name, schema
        self._waiting: list[pa.Table] = []
        self._bytes = self.count = 0

    def add(self, **columns: object) -> None:
        """A column that is not given is null."""
        given = {name: pa.array(values, self._schema.field(name).type) for name, values in columns.items()}
        if count := len(next(iter(given.values()))):
            arrays = [given.get(field.name, pa.nulls(count, field.type)) for field in self._schema]
            self._waiting.append(pa.Table.from_arrays(arrays, schema=self._schema))
            self.count, self._bytes = self.count + count, self._bytes + self._waiting[-1].nbytes
        if self._bytes >= _BYTES_PER_FILE:
            self._write()

    def finish(self) -> DataFrame:
        self._write()
        return self._cluster.read(self._name, self._schema)

    def _write(self) -> None:
        self._cluster.append(self._name, pa.concat_tables([self._schema.empty_table(), *self._waiting]))
        self._waiting, self._bytes = [], 0


def stage(cluster: Cluster, settings: Settings, log: EventLog, progress: Progress) -> Staged:
    catalog, rows = History(), Spool(cluster, "log", ROWS)
    merges, retracted = Spool(cluster, "merges", _MERGES), Spool(cluster, "retracted", _RETRACTED)
    for stretch in read_stretches(settings, log, catalog, progress):
        _add_events(rows, stretch)
        edits = [(position, each) for position, each in stretch.personal if isinstance(each, Edit | Deletion)]
        rows.add(
            position=[position for position, _ in edits],
            user=[edit.id for _, edit in edits],
            key=[session_key(edit.id) for _, edit in edits],
            edit=[msgspec.msgpack.encode(edit) for _, edit in edits],
        )
        merged = [(position, each) for position, each in stretch.personal if isinstance(each, Merge)]
        merges.add(
            until=[position for position, _ in merged],
            guest=[merge.guest for _, merge in merged],
            account=[merge.user for _, merge in merged],
            account_key=[session_key(merge.user) for _, merge in merged],
        )
        taken_back = [each for _, each in stretch.personal if isinstance(each, Retraction)]
        retracted.add(position=[position for each in taken_back for position in each.positions])
    table = rows.finish()
    if retracted.count:
        table = table.join(retracted.finish(), "position", "left_anti")
    if merges.count:
        table = _credited(table, merges.finish())
    return Staged(catalog, table, rows.count)


def without_floods(staged: Staged) -> DataFrame:
    if staged.size <= MOST_EVENTS_PER_USER:
        return staged.rows
    rows, is_event = staged.rows, sql.col("edit").isNull()
    busiest = rows.where(is_event).groupBy("key").count().where(sql.col("count") > MOST_EVENTS_PER_USER).collect()
    if not busiest:
        return rows
    flooding = is_event & sql.col("key").isin([row["key"] for row in busiest])
    place = sql.row_number().over(Window.partitionBy("key").orderBy(sql.desc("time"), sql.desc("position")))
    newest = rows.where(flooding).withColumn("place", place).where(sql.col("place") <= MOST_EVENTS_PER_USER)
    return rows.where(~flooding).unionByName(newest.drop("place"))


def _add_events(rows: Spool, stretch: Stretch) -> None:
    events, numbers = stretch.events, stretch.rows
    users = pa.array([event.user for event in events], pa.string()).dictionary_encode()
    keys = np.array(list(map(session_key, users.dictionary.to_pylist())), np.int64)
    texts: list[str | None] = [None] * len(events)
    for row in np.flatnonzero(numbers["type"] == TAG).tolist():
        texts[row] = events[row].text
    rows.add(
        **{name: numbers[name].copy() for name in ("position", "time", "item", "type", "value")},
        user=users.dictionary_decode(),
        key=keys[users.indices.to_numpy()],
        basket=[event.basket for event in events],
        text=texts,
    )


def _credited(rows: DataFrame, merges: DataFrame) -> DataFrame:
    """A guest's events up to their merge become the account's."""
    merged = (rows["user"] == merges["guest"]) & (rows["position"] < merges["until"]) & rows["edit"].isNull()
    credited = {"user": sql.coalesce("account", "user"), "key": sql.coalesce("account_key", "key")}
    return rows.join(merges, merged, "left").withColumns(credited).select(ROWS.names)
