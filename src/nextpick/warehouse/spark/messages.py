"""Turns a micro-batch of the topic's messages into rows."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import msgspec
import polars as pl
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from nextpick.core.errors import NewerFormat
from nextpick.core.records import Event, Record
from nextpick.core.times import MINUTE
from nextpick.warehouse.archive import Unfinished
from nextpick.warehouse.tables import EDITS, EVENTS, is_edit, rows_of

# The log may refuse a merge that is in the topic, so merges are taken from the log.
STREAMED = (EVENTS, EDITS)
# In the topic's own time, and longer than the log waits for the rest of a list.
_ABANDONED_AFTER = 10 * MINUTE
_FORMAT = 1
# Its text is "FORMAT LIST PLACE SIZE".
_HEADER = "split(CAST(try_element_at(filter(headers, each -> each.key = 'nextpick'), 1).value AS STRING), ' ')"
_COLUMNS = {
    **{name: kind for table in STREAMED for name, kind in table.columns},
    **{"date": "DATE", "target": "STRING", "sent": "DOUBLE", "offset": "BIGINT", "doubted": "BOOLEAN"},
}


class Topic(NamedTuple):
    """`options` are those of Spark's Kafka source."""

    name: str
    options: dict[str, str]


def labelled(raw: DataFrame) -> DataFrame:
    return raw.withColumn("header", sql.expr(_HEADER)).selectExpr(
        "value",
        "`partition`",
        "`offset`",
        "unix_millis(timestamp) / 1e3 AS sent",
        "try_cast(get(header, 0) AS INT) AS format",
        "get(header, 1) AS list",
        "try_cast(get(header, 2) AS INT) AS place",
        "try_cast(get(header, 3) AS INT) AS size",
    )


def earlier_parts(spark: SparkSession, topic: Topic, unfinished: Mapping[str, Unfinished]) -> DataFrame:
    """They are read again from the topic, so that only their offsets have to be kept."""
    starts: dict[int, int] = {}
    ends: dict[int, int] = {}
    for partition, (first, last) in (entry for each in unfinished.values() for entry in each.offsets.items()):
        starts[partition] = min(first, starts.get(partition, first))
        ends[partition] = max(last + 1, ends.get(partition, 0))
    ranges = {"assign": list(starts), "startingOffsets": starts, "endingOffsets": ends}
    options = {name: json.dumps({topic.name: value}) for name, value in ranges.items()}
    raw = spark.read.format("kafka").options(**topic.options, **options, includeHeaders=True).load()
    return labelled(raw).where(sql.col("list").isin(list(unfinished)))


def whole_lists(messages: DataFrame, earliest: float) -> tuple[DataFrame, dict[str, Unfinished]]:
    """The log stores a list only when all of it has come, so the half that a failed writer left is no part of it."""
    # It also leaves out what another program sent.
    messages = messages.where("place IS NOT NULL AND size IS NOT NULL")
    lists = messages.groupBy("list")
    short = lists.agg((sql.count_distinct("place") < sql.max("size")).alias("short")).where("short")
    ranges = messages.join(short, "list", "semi").groupBy("list", "partition")
    found: dict[str, Unfinished] = {}
    for name, partition, first, last, sent in ranges.agg(
        sql.min("offset"), sql.max("offset"), sql.max("sent")
    ).collect():
        known = found.get(name, Unfinished(sent, {}))
        found[name] = Unfinished(max(sent, known.since), known.offsets | {partition: (first, last)})
    whole = messages.where(~sql.col("list").isin(list(found))) if found else messages
    return whole, {name: each for name, each in found.items() if earliest - each.since < _ABANDONED_AFTER}


def earliest_time(messages: DataFrame) -> float | None:
    """Refuses messages that a later release wrote, which it would be wrong to skip."""
    ((earliest, newest_format),) = messages.agg(sql.min("sent"), sql.max("format")).collect()
    if (newest_format or 0) > _FORMAT:
        raise NewerFormat(f"The topic has format {newest_format}, and this release reads up to {_FORMAT}. Upgrade it.")
    return None if earliest is None else float(earliest)


def decoded(messages: DataFrame, doubts: Mapping[int, float], *, people: bool) -> DataFrame:
    """The rows of every streamed table, each with its `target`."""
    schema = ", ".join(f"`{name}` {kind}" for name, kind in _COLUMNS.items())
    return messages.select("value", "sent", "offset").mapInArrow(partial(_decode, dict(doubts), people), schema)


def _decode(doubts: dict[int, float], people: bool, batches: Any) -> Iterator[Any]:
    """It runs on the executors."""
    decode = msgspec.json.Decoder(Record).decode
    nothing = pl.concat([table.empty() for table in STREAMED], how="diagonal")
    until = pl.col("slot").replace_strict(doubts, default=None, return_dtype=pl.Float64) if doubts else pl.lit(None)
    for batch in batches:
        messages, records = pl.DataFrame(batch), {}
        for row, value in enumerate(messages["value"]):
            # The log leaves out what is no record, and reports it.
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                records[row] = decode(value or b"")
        for table, belongs in ((EVENTS, lambda record: type(record) is Event), (EDITS, is_edit)):
            if own := {row: record for row, record in records.items() if belongs(record)}:
                rows = rows_of(own.values(), people=people)[table].hstack(messages[list(own)].drop("value"))
                doubted = (pl.min_horizontal("sent", table.arrival) <= until).fill_null(False)
                rows = pl.concat(
                    [nothing, rows.with_columns(target=pl.lit(table.name), doubted=doubted)], how="diagonal"
                )
                yield from rows.select(*_COLUMNS).to_arrow(compat_level=pl.CompatLevel.oldest()).to_batches()
