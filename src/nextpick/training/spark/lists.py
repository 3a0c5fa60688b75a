"""A list for every user, from the real engine on each executor."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from nextpick.core.progress import Progress
from nextpick.core.records import Edit
from nextpick.core.requests import Recommendation, Request
from nextpick.core.settings import Settings
from nextpick.engine.engine import Engine
from nextpick.models.model import Model
from nextpick.ranking.answer import answer
from nextpick.ranking.scenario import Scenario
from nextpick.state.profile import Profile
from nextpick.state.served import NOTHING_SERVED, SERVED, Served, ServedMemory
from nextpick.storage.array_folders import Arrays
from nextpick.storage.memory import MemoryStateStore
from nextpick.training.spark.cluster import Cluster, for_executors
from nextpick.training.spark.staging import Spool

_USERS = pa.schema({"user": pa.string(), "fields": pa.binary(), "events": pa.binary(), "served": pa.binary()})
_LISTS = pa.schema({"user": pa.string(), "items": pa.binary()})
_USERS_PER_READ, _USERS_PER_TASK = 200, 10_000


class Snapshot(NamedTuple):
    """An engine without its users: the saved state of the items, and the model."""

    items: Arrays
    model: Model


class _OneUsersServed(ServedMemory):
    current = NOTHING_SERVED

    def get(self, user: str, scenario: str) -> Served:
        return self.current


def compute_lists(
    cluster: Cluster,
    settings: Settings,
    snapshot: Snapshot,
    users: Iterator[tuple[str, Profile, Served]],
    request: Request,
    scenario: Scenario,
    now: float,
    progress: Progress,
) -> Iterator[tuple[str, list[Recommendation]]]:
    """The answer to the request for each user, in the order of their ids."""
    spool, settings, shared = (
        Spool(cluster, "users", _USERS),
        for_executors(settings),
        cluster.context.broadcast(snapshot),
    )
    while some := list(islice(users, _USERS_PER_READ)):
        spool.add(
            user=[user for user, _, _ in some],
            fields=[msgspec.msgpack.encode(profile.fields) for _, profile, _ in some],
            events=[profile.events.tobytes() for _, profile, _ in some],
            served=[served.rows.tobytes() for _, _, served in some],
        )
        progress("Sending profiles to Spark", spool.count, None)
    progress("Sending profiles to Spark", spool.count, spool.count)

    def recommend(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        engine = Engine(settings, store := MemoryStateStore())
        engine.state.load(shared.value.items)
        engine.model, engine.state.served = shared.value.model, (memory := _OneUsersServed(store))
        # Above every real position, each user's changes are noted and then dropped.
        position, profiles = engine.state.position, engine.state.profiles
        for batch in batches:
            lists = []
            for user, fields, events, served in zip(*batch.to_pydict().values(), strict=True):
                position, memory.current = position + 1, Served(1, np.frombuffer(served, SERVED))
                if (described := msgspec.msgpack.decode(fields)) is not None:
                    profiles.note(user, position, Edit("user", user, described, now))
                if events:
                    profiles.note(user, position, events)
                own = msgspec.structs.replace(request, user=user)
                lists.append(msgspec.msgpack.encode(answer(engine.recommend(own, now, scenario), own, "").items))
                profiles.forget(position)
            yield pa.RecordBatch.from_arrays([batch["user"], pa.array(lists, pa.binary())], schema=_LISTS)

    progress("Computing lists", 0, None)
    cluster.shuffle_into(tasks := max(cluster.slots, math.ceil(spool.count / _USERS_PER_TASK)))
    computed = spool.finish().repartition(tasks).mapInArrow(recommend, "user string, items binary")
    computed.write.parquet(cluster.path("lists"))
    decode = msgspec.msgpack.Decoder(list[Recommendation]).decode
    for done, (user, items) in enumerate(cluster.read("lists", _LISTS).orderBy("user").toLocalIterator(), 1):
        yield user, decode(items)
        progress("Computing lists", done, spool.count)
