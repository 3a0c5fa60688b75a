"""Plans for the models that link items to items.

A block of items is sent every row that holds one of them, and finds their links with the kernel of local training.
Pairs of items, which are hundreds of times as many as the events, never cross the network.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from nextpick.models import baskets, clusters, neighbours, sequences
from nextpick.models.dataset import column_sums, entries_where, first_in_rows, row_of_entries, with_values
from nextpick.models.graphs import stored_graph
from nextpick.models.similarity import most_similar
from nextpick.state.arrays import Doubles, Floats, Longs
from nextpick.storage.array_folders import Arrays
from nextpick.training.spark.rounds import (
    Plan,
    Rows,
    Scope,
    Shard,
    Step,
    by_rank,
    gathered,
    interleaving,
    joined,
    lowest_lots,
    summed,
)

# An item with more entries has its links estimated from a sample of its users with about this many.
MOST_ENTRIES_PER_ITEM = 50_000
_MOST_ENTRIES_PER_BLOCK = 50_000_000
_LENGTHS = np.arange(4096)

# From rows, how much each entry counts as a starting point, and the squared lengths of the whole columns.
_Linker: TypeAlias = Callable[[sp.csr_array, Floats, Doubles], sp.csr_array]


def plan_neighbours(scope: Scope, measure: neighbours.Measure) -> Plan[Arrays]:
    def totals(shard: Shard) -> tuple[Doubles, Doubles]:
        preferences = neighbours.preferences_of(shard.data, measure)
        return column_sums(preferences), column_sums(preferences, 0)

    def rows(shard: Shard) -> Rows:
        return shard.rows(neighbours.centred(neighbours.preferences_of(shard.data, measure), measure, means))

    means = None
    if measure == "pearson":
        sums, counts = yield from summed(totals)
        means = sums / np.maximum(counts, 1)
    linker = _cosines(neighbours.NEIGHBOURS, neighbours.SHRINKAGE[measure], scope.threads, shared=measure == "pearson")
    return stored_graph((yield from _links(scope, rows, linker))[0])


def plan_together(scope: Scope) -> Plan[Arrays | None]:
    linker = _cosines(baskets.PARTNERS, baskets.SHRINKAGE, scope.threads)
    links, entries = yield from _links(scope, lambda shard: shard.rows(*baskets.baskets_of(shard.data)), linker)
    return stored_graph(links) if entries else None


def plan_sequences(scope: Scope) -> Plan[Arrays]:
    links, _ = yield from _links(scope, lambda shard: shard.rows(sequences.trails_of(shard.data)), sequences.followers)
    return stored_graph(links)


def plan_clusters(scope: Scope) -> Plan[Arrays]:
    seed = scope.state.settings.training.seed

    def profiles(shard: Shard) -> Rows:
        liked, users = clusters.likes_of(shard.data)
        return lowest_lots([shard.rows(first_in_rows(liked, clusters.PROFILE_ITEMS), users)], clusters.SAMPLED_USERS)

    def fit(pieces: Iterator[Rows]) -> Arrays:
        return clusters.fit_mixture(by_rank(lowest_lots(pieces, clusters.SAMPLED_USERS)).matrix, seed)

    mixture = yield from gathered(profiles, fit)

    def labelled(shard: Shard) -> tuple[sp.csr_array, Longs, Longs]:
        liked, users = clusters.likes_of(shard.data)
        return liked, clusters.assign(mixture, first_in_rows(liked, clusters.PROFILE_ITEMS)), users

    def census(shard: Shard) -> tuple[Longs, Longs]:
        (liked, labels, _), count = labelled(shard), len(mixture["priors"])
        return clusters.fans_within(liked, labels, count), np.bincount(labels, minlength=count)

    fans, sizes = yield from summed(census)
    keys = clusters.keys_of(fans)

    def rows(shard: Shard) -> Rows:
        liked, labels, users = labelled(shard)
        return shard.rows(clusters.by_key(liked, labels, keys), users)

    links, _ = yield from _links(scope, rows, _cosines(clusters.NEIGHBOURS, clusters.SHRINKAGE, scope.threads))
    return mixture | clusters.stored_links(links, keys) | clusters.described(scope.state.catalog, fans, sizes)


def _cosines(count: int, shrinkage: float, threads: int, *, shared: bool = False) -> _Linker:
    def link(matrix: sp.csr_array, says: Floats, squares: Doubles) -> sp.csr_array:
        sources = entries_where(with_values(matrix, matrix.data * says), says > 0)
        return most_similar(sources, matrix, count, shrinkage, threads, shared=shared, squares=squares)

    return link


def _links(scope: Scope, rows_of: Callable[[Shard], Rows], link: _Linker) -> Plan[tuple[sp.csr_array, int]]:
    """The links, and the number of entries that they come from."""

    def measure(shard: Shard) -> tuple[Doubles, Doubles, Doubles]:
        matrix = rows_of(shard).matrix
        lengths = np.diff(matrix.indptr)
        by_length = np.bincount(lengths.clip(max=_LENGTHS[-1]), lengths, len(_LENGTHS)).astype(np.float64)
        return column_sums(matrix, 0), column_sums(matrix, 2), by_length

    counts, squares, by_length = yield from summed(measure)
    shares, blocks = np.minimum(1, MOST_ENTRIES_PER_ITEM / np.maximum(counts, 1)), scope.blocks_for(counts.sum())
    while blocks < len(counts) and by_length @ (1 - (1 - 1 / blocks) ** _LENGTHS) > _MOST_ENTRIES_PER_BLOCK:
        blocks *= 2

    def says(rows: Rows, block: int) -> Floats:
        items = rows.matrix.indices
        taken = (items % blocks == block) & (rows.lots[row_of_entries(rows.matrix)] <= shares[items])
        return np.asarray(taken / shares[items], np.float32)

    def scatter(shard: Shard) -> Iterator[Rows]:
        rows = rows_of(shard)
        owners = row_of_entries(rows.matrix)
        for block in range(blocks):
            yield rows.take(np.flatnonzero(np.bincount(owners, says(rows, block))))

    def gather(block: int, pieces: Iterator[Rows]) -> sp.csr_array:
        rows = by_rank(joined(pieces))
        return link(rows.matrix, says(rows, block), squares)[np.arange(block, len(squares), blocks)]

    found = yield Step(scatter, gather, blocks)
    return sp.vstack(found, "csr")[interleaving([each.shape[0] for each in found])], int(counts.sum())
