"""The log, split by user into histories that each fit in one task."""

import math
import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from pyspark import RDD, Broadcast, StorageLevel
from pyspark.sql import functions as sql

from nextpick.core.records import Deletion, Edit
from nextpick.core.settings import Settings
from nextpick.evaluation.history import History, change_fields
from nextpick.evaluation.moments import choices
from nextpick.expressions.table import Vocabulary
from nextpick.state.arrays import Doubles, Ints, Longs
from nextpick.state.interest import EVENT
from nextpick.state.sessions import SESSIONS
from nextpick.training.event_weights import Usage
from nextpick.training.spark.cluster import Cluster
from nextpick.training.spark.staging import Staged, without_floods

# A bucket has at most about this many events, and is not worth a task of its own with fewer than that many.
MOST_EVENTS, FEWEST_EVENTS = 500_000, 50_000
_SURVEYED_TIMES = 200_000


class Survey(NamedTuple):
    """`times` are sorted, and are those of every `stride`th event, with the first and last among them."""

    usage: Usage
    choices: int
    times: Doubles
    stride: int


@dataclass(frozen=True)
class Buckets:
    """A bucket's history lacks the catalog, which is sent to each executor once. `names` has only its ids and types."""

    cluster: Cluster
    settings: Settings
    histories: RDD[History]
    catalog: Broadcast[History]
    names: Broadcast[History]
    rows: int

    def survey(self) -> Survey:
        settings, names, stride = self.settings, self.names, math.ceil(self.rows / _SURVEYED_TIMES)

        def look(bucket: History) -> Survey:
            times = bucket.events["time"]
            start = int(bucket.events["position"][0]) % stride
            some = times if stride == 1 else np.concatenate((times[:1], times[start::stride], times[-1:]))
            return Survey(Usage.of(bucket), len(choices(settings, with_catalog(bucket, names.value))), some, stride)

        found = self.histories.map(look).collect()
        usage = Usage(sum(each.usage.users for each in found), sum((each.usage.spread for each in found), Counter()))
        times = np.sort(np.concatenate([[], *(each.times for each in found)]))
        return Survey(usage, sum(each.choices for each in found), times, stride)


def split(cluster: Cluster, settings: Settings, staged: Staged) -> Buckets:
    count = max(2, min(cluster.slots, staged.size // FEWEST_EVENTS), math.ceil(staged.size / MOST_EVENTS))
    cluster.shuffle_into(max(count, cluster.slots))
    # Users who share a slot in the table of sessions stay together, so that each session ends where it would locally.
    rows = without_floods(staged).repartitionById(count, (sql.col("key") % SESSIONS % count).cast("int"))
    packed = rows.drop("key").mapInArrow(_packed, "history binary")
    histories = packed.rdd.map(lambda row: pickle.loads(row[0])).persist(StorageLevel.DISK_ONLY)
    catalog, broadcast = staged.catalog, cluster.context.broadcast
    names = History(items=catalog.items, types=catalog.types)
    return Buckets(cluster, settings, histories, broadcast(catalog), broadcast(names), max(1, staged.size))


def with_catalog(history: History, catalog: History) -> History:
    return replace(
        history,
        items=catalog.items,
        types=catalog.types,
        declarations=catalog.declarations,
        item_fields=catalog.item_fields,
    )


def first_positions(history: History) -> Longs:
    """Of each user. Local training numbers users in this order."""
    firsts = np.full(len(history.users.texts), np.iinfo(np.int64).max)
    np.minimum.at(firsts, history.actors, history.events["position"])
    return firsts


def _packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    if (whole := list(batches)) and len((history := _history_of(pa.Table.from_batches(whole))).events):
        yield pa.RecordBatch.from_pydict({"history": [pickle.dumps(history)]})


def _history_of(rows: pa.Table) -> History:
    rows, history = rows.sort_by("position"), History()
    decode = msgspec.msgpack.Decoder(Edit | Deletion).decode
    for edit in map(decode, rows["edit"].drop_null().to_pylist()):
        change_fields(history.user_fields, edit.id, edit)
    rows = rows.filter(rows["edit"].is_null())
    events = np.empty(len(rows), EVENT)
    for name in EVENT.names or ():
        events[name] = rows[name].to_numpy()
    order = np.argsort(events["time"], kind="stable")
    users, actors = _numbered(rows["user"])
    history.users, history.events, history.actors = Vocabulary.of(users.to_pylist()), events.take(order), actors[order]
    history.baskets = _numbered(rows["basket"])[1][order]
    worded = rows.filter(rows["text"].is_valid())
    history.texts = dict(zip(worded["position"].to_pylist(), worded["text"].to_pylist(), strict=True))
    return history


def _numbered(texts: pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """The distinct texts in order of first appearance, and each one's code. A null is -1."""
    encoded = texts.combine_chunks().dictionary_encode()
    return encoded.dictionary, encoded.indices.fill_null(-1).to_numpy()
