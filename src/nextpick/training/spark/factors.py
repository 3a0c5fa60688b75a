"""The models that give items factors: MLlib's ALS for likings, and the local solver for ratings and decisions."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from pyspark import RDD, StorageLevel
from threadpoolctl import threadpool_limits

from nextpick.models import als, mutual, ratings
from nextpick.models.dataset import column_sums, row_of_entries
from nextpick.state.arrays import Doubles, Floats
from nextpick.storage.array_folders import Arrays
from nextpick.training.spark.cluster import Cluster
from nextpick.training.spark.rounds import Plan, Scope, Shard, Step, interleaving, summed

_MOST_ENTRIES_PER_BLOCK = 3_000_000
# MLlib solves each round exactly, at many times the cost of the local solver's approximate one.
_ALS_ROUNDS = 5

# From a matrix and the factors of its columns, those of its rows.
_Solver: TypeAlias = Callable[[sp.csr_array, Floats], Floats]


def fit_als(cluster: Cluster, shards: RDD[Shard], scope: Scope) -> Arrays | None:
    from pyspark.ml.recommendation import ALS

    items, buckets = als.most_liked(scope.fans), shards.getNumPartitions()
    if len(items) < 2:
        return None

    def entries(bucket: int, own: Iterable[Shard]) -> Iterator[Arrays]:
        for shard in own:
            matrix = als.confidence_of(shard.data, items)
            users = (row_of_entries(matrix) * buckets + bucket).astype(np.int32)
            yield {"user": users, "item": matrix.indices.astype(np.int32), "rating": matrix.data - 1}

    count, penalty = int(scope.fans[items].sum()), als.penalty_for(scope.confidence[items].sum())
    # MLlib multiplies the penalty by each user's and item's number of entries. Requests use a flat one, so it is set
    # to match on average, and the factors are scaled to the balance between users and items that a flat one finds.
    per_user, per_item, blocks = count / scope.active, count / len(items), _blocks(scope, count)
    # MLlib first peeks at one row, which would make the table twice and cost Spark the workers that it cut short.
    table = cluster.table_of(shards.mapPartitionsWithIndex(entries), "user int, item int, rating float")
    table.persist(StorageLevel.DISK_ONLY)
    fitted = ALS(
        rank=als.FACTORS,
        maxIter=_ALS_ROUNDS,
        regParam=penalty / math.sqrt(per_user * per_item),
        implicitPrefs=True,
        alpha=1.0,
        numUserBlocks=blocks,
        numItemBlocks=blocks,
        # Without checkpoints, each round's tasks carry all the rounds before, and overflow Java's stack.
        checkpointInterval=3,
        seed=scope.state.settings.training.seed,
    ).fit(table)
    table.unpersist()
    found = fitted.itemFactors.toArrow().sort_by("id")["features"].combine_chunks().flatten().to_numpy()
    balanced = found.reshape(len(items), -1) * (per_item / per_user) ** 0.25
    # BLAS threads spin while they wait for each other, which takes long on a driver that shares its machine.
    with threadpool_limits(1, "blas"):
        return als.stored(items, balanced, penalty, len(scope.fans))


def plan_ratings(scope: Scope) -> Plan[Arrays | None]:
    def extent(shard: Shard) -> tuple[Doubles, float, list[float]]:
        given = shard.data.ratings
        ends = [given.data.min(), given.data.max()] if given.nnz else []
        return column_sums(given, 0), float(given.data.sum(dtype=np.float64)), ends

    counts, total, ends = yield from summed(extent)
    if not ends:
        return None
    items, top = np.flatnonzero(counts).astype(np.int32), scope.state.top_rating
    mean, blocks = float(total / counts.sum() * ratings.SCALE / top), _blocks(scope, counts.sum())
    of_items = ratings.first_guess(len(items), scope.state.settings.training.seed)
    for _ in range(ratings.ROUNDS):
        of_items = yield from _alternate(
            lambda shard: ratings.scaled(shard.data, items),
            lambda matrix, others: ratings.step(matrix, others, mean),
            of_items,
            blocks,
        )
    return ratings.stored(items, of_items, mean, [min(ends), max(ends), top], len(counts))


def plan_people(scope: Scope) -> Plan[Arrays | None]:
    def surprises(shard: Shard) -> sp.csr_array:
        return mutual.surprises_of(shard.data)

    def extent(shard: Shard) -> tuple[int, int]:
        given = surprises(shard)
        return given.nnz, int(np.count_nonzero(np.diff(given.indptr)))

    if scope.state.settings.preset != "people":
        return None
    decisions, choosers = yield from summed(extent)
    if not decisions:
        return None
    penalty, blocks = mutual.penalty_for(decisions, choosers), _blocks(scope, decisions)

    def solve(matrix: sp.csr_array, others: Floats) -> Floats:
        return mutual.step(matrix, others, penalty)

    appeals = before = mutual.first_guess(len(scope.fans), scope.state.settings.training.seed)
    for _ in range(mutual.ROUNDS):
        before, appeals = appeals, (yield from _alternate(surprises, solve, appeals, blocks))
    (tastes,) = yield from summed(lambda shard: (solve(surprises(shard), before),))
    return mutual.stored(tastes, appeals)


def _alternate(matrix_of: Callable[[Shard], sp.csr_array], solve: _Solver, items: Floats, blocks: int) -> Plan[Floats]:
    """Each shard solves for its users, and then each block for its items. Users' factors stay on executors."""

    def scatter(shard: Shard) -> Iterator[tuple[sp.csr_array, Floats]]:
        matrix = matrix_of(shard)
        matrix = matrix[np.flatnonzero(np.diff(matrix.indptr))]
        users = solve(matrix, items)
        for block in range(blocks):
            part = matrix[:, block::blocks]
            rows = np.flatnonzero(np.diff(part.indptr))
            yield part[rows], users[rows]

    def gather(_: int, pieces: Iterator[tuple[sp.csr_array, Floats]]) -> Floats:
        parts, users = zip(*pieces, strict=True)
        return solve(sp.vstack(parts, "csr").T.tocsr(), np.concatenate(users))

    found = yield Step(scatter, gather, blocks)
    return np.asarray(np.concatenate(found)[interleaving(list(map(len, found)))])


def _blocks(scope: Scope, entries: float) -> int:
    return max(scope.blocks_for(entries), math.ceil(entries / _MOST_ENTRIES_PER_BLOCK))
