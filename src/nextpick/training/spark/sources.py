"""Fits the sources' models on the cluster, for several cutoffs and weights at once."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from pyspark import RDD, StorageLevel

from nextpick.core.settings import Settings
from nextpick.evaluation.history import History
from nextpick.evaluation.replay import Replay
from nextpick.models import als
from nextpick.models.dataset import column_sums
from nextpick.state.arrays import Doubles, Longs
from nextpick.state.state import State
from nextpick.storage.array_folders import Arrays
from nextpick.training.fitting import ALGORITHMS, FROM_THE_CATALOG, dataset, fit_parts
from nextpick.training.spark import factors, links, sums
from nextpick.training.spark.buckets import Buckets, first_positions
from nextpick.training.spark.item_states import ItemStates, state_of
from nextpick.training.spark.rounds import Plan, Scope, Shard, run, summed

PLANS: dict[str, Callable[[Scope], Plan[Any]]] = {
    "neighbours": partial(links.plan_neighbours, measure="cosine"),
    "adjusted-cosine": partial(links.plan_neighbours, measure="adjusted-cosine"),
    "pearson": partial(links.plan_neighbours, measure="pearson"),
    "clusters": links.plan_clusters,
    "people": factors.plan_people,
    "sequences": links.plan_sequences,
    "together": links.plan_together,
    "ease": sums.plan_ease,
    "predicted-ratings": factors.plan_ratings,
    "similar-users": sums.plan_similar_users,
    "similar-profiles": sums.plan_similar_profiles,
    "repurchase": sums.plan_repurchase,
}


class View(NamedTuple):
    """The events before a cutoff, under some weights. Nothing later can reach what is fitted on it."""

    cutoff: float
    weights: Mapping[str, float]


class _States:
    """A worker keeps a broadcast from task to task, so it builds each state once, not once for each bucket."""

    def __init__(self, settings: Settings, saved: Mapping[float, Arrays]) -> None:
        self._settings, self._saved = settings, saved
        self._built: dict[float, State] = {}

    def at(self, cutoff: float) -> State:
        if cutoff not in self._built:
            self._built[cutoff] = state_of(self._settings, self._saved[cutoff])
        return self._built[cutoff]


def fit_from_events(
    buckets: Buckets, states: ItemStates, views: Sequence[View], names: Collection[str]
) -> list[dict[str, Arrays]]:
    """The parts of each view, but for those that come from the catalog alone. It has none if nothing is liked yet."""
    if not views:
        return []
    cluster, slots, threads = buckets.cluster, buckets.cluster.slots, buckets.cluster.threads
    own_states = _States(buckets.settings, {view.cutoff: states.at[view.cutoff] for view in views})
    saved = cluster.context.broadcast(own_states)

    def cut(bucket: History) -> Iterator[tuple[int, Shard]]:
        ranks = first_positions(bucket)
        for number, (cutoff, weights) in enumerate(views):
            told = int(np.searchsorted(bucket.events["time"], cutoff))
            data = dataset(bucket, told, saved.value.at(cutoff), weights, threads)
            # The state is the same in every shard, so it is not stored with them.
            yield number, Shard(replace(data, state=cast(Any, None)), ranks)

    def whole(numbered: tuple[int, Shard]) -> tuple[int, Shard]:
        number, (data, ranks) = numbered
        return number, Shard(replace(data, state=saved.value.at(views[number].cutoff)), ranks)

    stored = buckets.histories.flatMap(cut).persist(StorageLevel.DISK_ONLY)
    shards, scopes = stored.map(whole), {}
    counted = run(shards, {(number, ""): summed(_census) for number in range(len(views))}, slots)
    for (number, _), (fans, confidence, active) in counted.items():
        if active:
            scopes[number] = Scope(own_states.at(views[number].cutoff), fans, confidence, active, slots, threads)

    def factorise(number: int) -> dict[tuple[int, str], Arrays | None]:
        own: RDD[Shard] = stored.filter(lambda each: each[0] == number).map(whole).values()
        return {(number, "als"): factors.fit_als(cluster, own, scopes[number])}

    plans = {(number, name): PLANS[name](scope) for number, scope in scopes.items() for name in PLANS if name in names}
    works = [partial(run, shards, plans, slots), *(partial(factorise, number) for number in scopes if "als" in names)]
    found = {key: part for each in cluster.together(*works) for key, part in each.items()}
    stored.unpersist()
    saved.unpersist()
    return [{name: part for name in ALGORITHMS if (part := found.get((number, name)))} for number in range(len(views))]


def fit_from_catalog(
    replay: Replay, threads: int, names: Collection[str] = FROM_THE_CATALOG, words: Arrays | None = None
) -> dict[str, Arrays]:
    """TF-IDF, Word2Vec and the index of vectors, for the items as the replay knows them. For an executor."""
    nothing = dataset(History(), 0, replay.engine.state, {}, threads)
    return fit_parts(nothing, [name for name in FROM_THE_CATALOG if name in names], words=words)


def _census(shard: Shard) -> tuple[Longs, Doubles, int]:
    data = shard.data
    confidence = als.confidence_of(data, np.arange(data.item_count, dtype=np.int32))
    return data.fans, column_sums(confidence), int(np.count_nonzero(np.diff(data.likings.indptr)))
