"""EASE (Steck, "Embarrassingly shallow autoencoders for sparse data", 2019), on the most liked items."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack

from nextpick.models.dataset import Dataset
from nextpick.models.graphs import stored_graph
from nextpick.models.strongest import keep_strongest, strongest_in_rows
from nextpick.state.arrays import Floats, Ints, Longs, kernel
from nextpick.storage.array_folders import Arrays

# Time grows with the cube of this.
MOST_ITEMS = 5000
FEWEST_FANS = 3
LINKS = 150


def fit(data: Dataset) -> Arrays | None:
    items = most_liked(data.fans)
    return from_likings([data.likings[:, items]], items, data.item_count) if len(items) > 1 else None


def most_liked(fans: Longs) -> Longs:
    items = np.argsort(-fans, kind="stable")[:MOST_ITEMS]
    return items[fans[items] >= FEWEST_FANS]


def from_likings(parts: Iterable[sp.csr_array], items: Longs, item_count: int) -> Arrays:
    """Each part has some of the users, and a column for each of the `items`."""
    gram = np.zeros((len(items), len(items)), np.float32)
    for liked in parts:
        by_item = liked.tocsc()
        indices = (by_item.indptr, by_item.indices, liked.indptr, liked.indices)
        _count_pairs(gram, *(each.astype(np.int32) for each in indices))
    # The best penalty grows with the counts in the Gram matrix, which differ between projects by powers of ten.
    gram[np.diag_indices_from(gram)] += 50 * np.sqrt(gram.diagonal().mean())
    inverse, _ = lapack.spotri(lapack.spotrf(gram.T, overwrite_a=True)[0], overwrite_c=True)

    columns, values = _strongest_weights(inverse.T, items.astype(np.int32))
    rows, places = np.nonzero(values)
    entries = (values[rows, places], (items[rows], columns[rows, places]))
    return stored_graph(strongest_in_rows(sp.csr_array(entries, (item_count, item_count)), LINKS))


@partial(kernel, for_threads=True)
def _count_pairs(gram: Floats, fan_offsets: Ints, fans: Ints, item_offsets: Ints, items: Ints) -> None:
    for item in range(len(gram)):
        counts = gram[item]
        for fan in fans[fan_offsets[item] : fan_offsets[item + 1]]:
            for link in range(np.uint64(item_offsets[fan]), np.uint64(item_offsets[fan + 1])):
                counts[np.uint32(items[link])] += np.float32(1)


@partial(kernel, for_threads=True)
def _strongest_weights(inverse: Floats, items: Ints) -> tuple[Ints, Floats]:
    """From the lower triangle of the inverse, a row at a time, so that the whole matrix of weights is never held."""
    size = len(items)
    columns, values = np.zeros((size, LINKS), np.int32), np.zeros((size, LINKS), np.float32)
    weights, scales = np.empty(size, np.float32), np.empty(size, np.float32)
    for row in range(size):
        scales[row] = -1 / inverse[row, row]
    for row in range(size):
        for other in range(size):
            weights[other] = inverse[max(row, other), min(row, other)] * scales[other]
        keep_strongest(items, weights, 0.0, columns[row], values[row])
    return columns, values
