"""The live counts behind the common lists (popular, trending and top-rated), and the live transitions.

The real engine counts each bucket's events. Spark SQL adds the buckets' counts up for each item.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pyspark import StorageLevel

from nextpick.evaluation.history import History
from nextpick.evaluation.replay import Replay
from nextpick.state.arrays import Doubles, Ints, Longs, Mask
from nextpick.state.counters import BOARD_SIZE, RATES, RATING_SUM, RATINGS, Counters
from nextpick.state.people import TODAY
from nextpick.state.sessions import FOLLOWERS, Sessions
from nextpick.state.state import State
from nextpick.storage.array_folders import Arrays
from nextpick.training.spark.buckets import Buckets, with_catalog

_COUNTS = [f"count{scale}" for scale in range(len(RATES))]
_TALLIES = [f"tally{column}" for column in range(Counters().tallies.shape[1])]
_SCHEMA = ", ".join(["item int", *(f"{name} double" for name in ("cutoff", "last", *_COUNTS, *_TALLIES))])
# Counts are logarithms, far too large to raise as they are. Each is raised after its item's highest is taken off.
_SUMMED = f"""
    SELECT cutoff, item, max(last) AS last,
        {", ".join(f"max(top_{name}) + log2(sum(pow(2, {name} - top_{name}))) AS {name}" for name in _COUNTS)},
        {", ".join(f"sum({name}) AS {name}" for name in _TALLIES)}
    FROM (
        SELECT *, {", ".join(f"greatest(max({name}) OVER same, -1e300D) AS top_{name}" for name in _COUNTS)}
        FROM {{counts}} WINDOW same AS (PARTITION BY cutoff, item)
    )
    GROUP BY cutoff, item
"""


class Standing(NamedTuple):
    """All that counting needs to know of the catalog."""

    variants: Arrays
    described: Mask

    @classmethod
    def of(cls, state: State) -> "Standing":
        return cls(state.catalog.variants.save(), state.catalog.described)


class Totals(NamedTuple):
    """What is counted beside the items' attention."""

    event_counts: Longs
    rating_votes: Doubles
    decisions: Doubles
    decisions_by_person: Doubles
    newest_time: float
    followers: Ints
    follower_counts: Doubles

    @classmethod
    def of(cls, state: State) -> "Totals":
        events, votes = state.event_counts.copy(), state.rating_votes.copy()
        decisions, by_person = state.people.totals.copy(), state.people.tallies[:, :TODAY].copy()
        links = state.sessions.followers.copy(), state.sessions.log_counts.copy()
        return cls(events, votes, decisions, by_person, state.newest_time, *links)

    def plus(self, other: "Totals") -> "Totals":
        return Totals(
            self.event_counts + other.event_counts,
            self.rating_votes + other.rating_votes,
            self.decisions + other.decisions,
            self.decisions_by_person + other.decisions_by_person,
            max(self.newest_time, other.newest_time),
            *_strongest(
                np.hstack((self.followers, other.followers)), np.hstack((self.follower_counts, other.follower_counts))
            ),
        )


class Counts(NamedTuple):
    attention: Arrays
    totals: Totals

    def put_in(self, state: State) -> None:
        totals, items = self.totals, self.attention["item"]
        state.counters, state.sessions = counters, sessions = Counters(), Sessions()
        counters.reserve(len(totals.followers))
        counters.log_counts[items] = np.column_stack([self.attention[name] for name in _COUNTS])
        # SQL has no logarithm of zero.
        counters.log_counts[np.isnan(counters.log_counts)] = -np.inf
        counters.tallies[items] = np.column_stack([self.attention[name] for name in _TALLIES])
        counters.last_times[items] = self.attention["last"]
        counters.rating_totals = counters.tallies[:, [RATINGS, RATING_SUM]].sum(axis=0)
        for scale, counts in enumerate(counters.log_counts.T):
            leading = np.argsort(-counts, kind="stable")[: min(BOARD_SIZE, np.isfinite(counts).sum())]
            places = np.arange(len(leading))
            counters.boards[scale, places], counters.board_counts[scale, places] = leading, counts[leading]
            counters.board_places[leading, scale] = places
        sessions.followers, sessions.log_counts = totals.followers, totals.follower_counts
        state.event_counts, state.rating_votes = totals.event_counts, totals.rating_votes
        state.people.totals, state.people.tallies[:, :TODAY] = totals.decisions, totals.decisions_by_person
        state.newest_time = totals.newest_time


def count(buckets: Buckets, standings: Mapping[float, Standing]) -> dict[float, Counts]:
    cluster, settings, names = buckets.cluster, buckets.settings, buckets.names

    def replayed(bucket: History) -> Iterator[tuple[float, tuple[Arrays, Totals]]]:
        replay = Replay(settings, with_catalog(replace(bucket, user_fields={}), names.value))
        state = replay.engine.state
        for cutoff, standing in standings.items():
            state.catalog.variants.load(standing.variants)
            state.catalog.described = standing.described
            replay.advance(cutoff)
            yield cutoff, (_attention(cutoff, state.counters), Totals.of(state))

    counted = buckets.histories.flatMap(replayed).persist(StorageLevel.DISK_ONLY)
    totals = counted.mapValues(lambda each: each[1]).reduceByKey(Totals.plus, len(standings)).collectAsMap()
    table = cluster.table_of(counted.map(lambda each: each[1][0]), _SCHEMA)
    summed = cluster.spark.sql(_SUMMED, counts=table).toArrow()
    counted.unpersist()
    columns = {name: summed[name].to_numpy() for name in summed.column_names}
    return {
        cutoff: Counts({name: values[columns["cutoff"] == cutoff] for name, values in columns.items()}, totals[cutoff])
        for cutoff in standings
    }


def _attention(cutoff: float, counters: Counters) -> Arrays:
    items = np.flatnonzero(counters.tallies.any(axis=1) | np.isfinite(counters.last_times)).astype(np.int32)
    values = np.vstack((counters.log_counts[items].T, counters.tallies[items].T))
    columns: Arrays = {"item": items, "cutoff": np.full(len(items), cutoff), "last": counters.last_times[items]}
    return columns | dict(zip(_COUNTS + _TALLIES, np.ascontiguousarray(values), strict=True))


def _strongest(followers: Ints, log_counts: Doubles) -> tuple[Ints, Doubles]:
    """In each row, where a follower may stand twice."""
    order = np.argsort(followers, axis=1)
    followers, log_counts = np.take_along_axis(followers, order, 1), np.take_along_axis(log_counts, order, 1)
    rows, places = np.nonzero((followers[:, 1:] == followers[:, :-1]) & (followers[:, 1:] >= 0))
    log_counts[rows, places] = np.logaddexp2(log_counts[rows, places], log_counts[rows, places + 1])
    followers[rows, places + 1], log_counts[rows, places + 1] = -1, -np.inf
    order = np.argsort(-log_counts, axis=1, kind="stable")[:, :FOLLOWERS]
    return np.take_along_axis(followers, order, 1), np.take_along_axis(log_counts, order, 1)
