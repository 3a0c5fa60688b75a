"""Runs many algorithms in the same few Spark jobs, since a job has a cost however little it does.

An algorithm is a plan: a generator on the driver that yields steps, and is sent each step's results. A round takes
the next step of every plan. In it each shard is cut into a piece for each block, and a block's pieces meet in a task.
"""

import operator
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, groupby
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
import scipy.sparse as sp
from pyspark import RDD

from nextpick.models.dataset import Dataset
from nextpick.state.arrays import Doubles, Longs
from nextpick.state.state import State

_Result = TypeVar("_Result")
_Sums = TypeVar("_Sums", bound=tuple[Any, ...])

# With no more buckets than this, the pieces of several blocks fit in one task.
_FEW_BUCKETS = 4
# Less is not worth sharing out.
_ENTRIES_FOR_A_TASK = 100_000


class Rows(NamedTuple):
    """Some users' rows of a matrix. `ranks` order them as local training does, and `lots` choose among them."""

    matrix: sp.csr_array
    ranks: Longs
    lots: Doubles

    def take(self, rows: Longs) -> "Rows":
        return Rows(self.matrix[rows], self.ranks[rows], self.lots[rows])


class Shard(NamedTuple):
    """A bucket's users, as they were at one cutoff."""

    data: Dataset
    ranks: Longs

    def rows(self, matrix: sp.csr_array, users: Any = slice(None)) -> Rows:
        return Rows(matrix, self.ranks[users], self.data.draws[users])


@dataclass(frozen=True)
class Scope:
    """What a plan knows at its start. `fans` and `confidence` are by item. `active` users like something."""

    state: State
    fans: Longs
    confidence: Doubles
    active: int
    slots: int
    threads: int

    def blocks_for(self, entries: float) -> int:
        return max(1, min(self.slots, int(entries) // _ENTRIES_FOR_A_TASK))


class Step(NamedTuple):
    """Both functions run on executors, so they must not refer to a `Scope`."""

    scatter: Callable[[Shard], Iterable[Any]]
    gather: Callable[[int, Iterator[Any]], Any]
    blocks: int = 1


Plan: TypeAlias = Generator[Step, list[Any], _Result]


def gathered(piece: Callable[[Shard], Any], gather: Callable[[Iterator[Any]], _Result]) -> Plan[_Result]:
    results: list[_Result] = yield Step(lambda shard: [piece(shard)], lambda _, pieces: gather(pieces))
    return results[0]


def summed(measure: Callable[[Shard], _Sums]) -> Plan[_Sums]:
    return gathered(measure, added)


def added(pieces: Iterator[Any]) -> Any:
    return reduce(lambda one, other: tuple(map(operator.add, one, other)), pieces)


def joined(pieces: Iterable[Rows]) -> Rows:
    matrices, ranks, lots = zip(*pieces, strict=True)
    return Rows(sp.vstack(matrices, "csr"), np.concatenate(ranks), np.concatenate(lots))


def by_rank(rows: Rows) -> Rows:
    return rows.take(np.argsort(rows.ranks, kind="stable"))


def lowest_lots(pieces: Iterable[Rows], count: int) -> Rows:
    kept: list[Rows] = []
    for piece in pieces:
        rows = joined([*kept, piece])
        kept = [rows.take(np.lexsort((rows.ranks, rows.lots))[:count])]
    return kept[0]


def interleaving(sizes: Sequence[int]) -> Longs:
    """Puts the blocks' rows back in order, where the block `b` of `n` holds the rows `b::n`."""
    return np.argsort(np.concatenate([np.arange(size) * len(sizes) + block for block, size in enumerate(sizes)]))


def run(
    shards: RDD[tuple[int, Shard]], plans: Mapping[tuple[int, str], Plan[_Result]], slots: int
) -> dict[tuple[int, str], _Result]:
    """A plan's key starts with the number of the shards that it reads."""
    finished, replies = {}, dict.fromkeys(plans)
    while replies:
        steps = {}
        for key, reply in replies.items():
            try:
                steps[key] = plans[key].send(reply)  # type: ignore[arg-type]
            except StopIteration as end:
                finished[key] = end.value
        results = _round(shards, [(view, step) for (view, _), step in steps.items()], slots) if steps else []
        replies = dict(zip(steps, results, strict=True))
    return {key: finished[key] for key in plans}


def _round(shards: RDD[tuple[int, Shard]], steps: list[tuple[int, Step]], slots: int) -> list[list[Any]]:
    starts = [0, *accumulate(step.blocks for _, step in steps)]
    scatters = [(view, start, step.scatter) for (view, step), start in zip(steps, starts, strict=False)]
    gathers = [(step.gather, block) for _, step in steps for block in range(step.blocks)]
    tasks = min(len(gathers), 2 * slots) if shards.getNumPartitions() <= _FEW_BUCKETS else len(gathers)

    def scatter(numbered: tuple[int, Shard]) -> Iterator[tuple[int, Any]]:
        for view, start, pieces_of in scatters:
            if view == numbered[0]:
                yield from enumerate(pieces_of(numbered[1]), start)

    def gather(pieces: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
        key_of = operator.itemgetter(0)
        for key, own in groupby(sorted(pieces, key=key_of) if tasks < len(gathers) else pieces, key_of):
            work, block = gathers[key]
            yield key, work(block, (piece for _, piece in own))

    results = shards.flatMap(scatter).partitionBy(tasks, int).mapPartitions(gather).collectAsMap()
    return [
        [results[start + block] for block in range(step.blocks)]
        for (_, step), start in zip(steps, starts, strict=False)
    ]
