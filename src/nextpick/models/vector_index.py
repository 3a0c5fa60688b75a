"""Sorts items into cells by their vectors, so that a request reads only the cells nearest to what it wants."""

import math

import numpy as np

from nextpick.models.dataset import Dataset
from nextpick.models.word2vec import item_vectors
from nextpick.state.arrays import Floats, Ints, Longs, Mask, kernel
from nextpick.state.vector_column import VectorColumn
from nextpick.storage.array_folders import Arrays

_MOST_CELLS = 2048
_SAMPLE_PER_CELL = 30
_ROUNDS = 5
_ROWS_PER_STEP = 10_000


def of_supplied(data: Dataset) -> Arrays | None:
    column = data.state.catalog.column("vector", VectorColumn)
    lengths = column.lengths[: data.item_count]
    if not lengths.any():
        return None
    length = int(np.bincount(lengths[lengths > 0]).argmax())
    items = np.flatnonzero(lengths == length).astype(np.int32)
    return cells(items, column.of(items, length), data.seed)


def of_words(data: Dataset, words: Arrays) -> Arrays:
    items = np.arange(data.item_count, dtype=np.int32)
    vectors = item_vectors(words, data.state.content, items)
    return words | {"vectors": vectors} | cells(items, vectors, data.seed)


def cells(items: Ints, vectors: Floats, seed: int) -> Arrays:
    """Spherical k-means, on a sample."""
    count = min(_MOST_CELLS, math.isqrt(len(items)) * 2, len(items))
    sample = vectors[np.random.default_rng(seed).permutation(len(items))[: count * _SAMPLE_PER_CELL]]
    centres = sample[:count].copy()
    for _ in range(_ROUNDS):
        np.add.at(centres, _nearest(sample, centres), sample)
        centres /= np.linalg.norm(centres, axis=1, keepdims=True) + np.float32(1e-12)
    owners = _nearest(vectors, centres)
    order = np.argsort(owners, kind="stable")
    return {"centres": centres, "members": items[order], "edges": np.searchsorted(owners[order], np.arange(count + 1))}


def near(index: Arrays, wanted: Floats, gate: Mask, count: int) -> Ints:
    """Up to `count` open items, from the cells nearest to any of the wanted vectors."""
    order = np.argsort(-(index["centres"] @ wanted.T).max(axis=1))
    return _gather(index["members"], index["edges"], order, gate, count)


@kernel
def _gather(members: Ints, edges: Longs, order: Longs, gate: Mask, count: int) -> Ints:
    found, filled = np.empty(count, np.int32), 0
    for cell in order:
        # Backwards, so that of a cell too large to take whole, the newest items are taken.
        for place in range(edges[cell + 1] - 1, edges[cell] - 1, -1):
            if filled == count:
                return found
            found[filled] = members[place]
            filled += members[place] < len(gate) and gate[members[place]]
    return found[:filled]


def _nearest(vectors: Floats, centres: Floats) -> Ints:
    steps = range(0, len(vectors), _ROWS_PER_STEP)
    return np.concatenate([(vectors[row : row + _ROWS_PER_STEP] @ centres.T).argmax(axis=1) for row in steps])
