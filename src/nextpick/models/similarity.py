"""Each item's most similar items, without ever holding the whole similarity matrix."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import scipy.sparse as sp

from nextpick.models.dataset import column_sums, strongest_in_rows
from nextpick.models.graphs import best_rows
from nextpick.state.arrays import Doubles, Floats, Ints, Longs, kernel

_ROWS_PER_TASK = 4096


def most_similar(
    sources: sp.csr_array,
    targets: sp.csr_array,
    count: int,
    shrinkage: float,
    threads: int,
    *,
    shared: bool = False,
    squares: Doubles | None = None,
) -> sp.csr_array:
    """The cosine between each column of `sources` and of `targets`, keeping the best `count` above zero.

    Rows are contexts, such as users or baskets. A cosine from `n` shared contexts is scaled by
    `n / (n + shrinkage)`. With `shared`, lengths are taken over the shared contexts alone, as Pearson asks.
    `squares` are the columns' squared lengths, where both matrices are only parts of a larger one.
    """
    by_item = sources.T.tocsr()
    items = by_item.shape[0]
    lengths = [column_sums(matrix, 2) if squares is None else squares for matrix in (sources, targets)]
    arrays = (*_arrays(by_item), *_arrays(targets), *(each.astype(np.float32) for each in lengths))

    def block(start: int) -> sp.csr_array:
        end = min(items, start + _ROWS_PER_TASK)
        weights, columns, offsets = _most_similar(start, end, *arrays, count, float(shrinkage), shared)
        return strongest_in_rows(sp.csr_array((weights, columns, offsets), (end - start, items)), count)

    with ThreadPoolExecutor(threads) as pool:
        return sp.vstack(list(pool.map(block, range(0, items, _ROWS_PER_TASK))), "csr")


def _arrays(matrix: sp.csr_array) -> tuple[Longs, Ints, Floats]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data.astype(np.float32)


@partial(kernel, for_threads=True)
def _most_similar(
    start: int,
    end: int,
    context_offsets: Longs,
    contexts: Ints,
    own_values: Floats,
    target_offsets: Longs,
    targets: Ints,
    target_values: Floats,
    own_squares: Floats,
    target_squares: Floats,
    count: int,
    shrinkage: float,
    shared: bool,
) -> tuple[Floats, Ints, Longs]:
    items = len(target_squares)
    sums = np.zeros((items, 4), np.float32)
    touched, scores = np.empty(items, np.int32), np.empty((items, 1), np.float32)
    everything = np.ones(items, np.bool_)
    weights, columns = np.empty((end - start) * count, np.float32), np.empty((end - start) * count, np.int32)
    offsets = np.zeros(end - start + 1, np.int64)
    filled = 0
    for item in range(start, end):
        met = 0
        for entry in range(context_offsets[item], context_offsets[item + 1]):
            own = own_values[entry]
            for link in range(target_offsets[contexts[entry]], target_offsets[contexts[entry] + 1]):
                other, value = targets[link], target_values[link]
                if sums[other, 0] == 0:
                    touched[met] = other
                    met += 1
                sums[other, 0] += 1
                sums[other, 1] += own * value
                sums[other, 2] += own * own
                sums[other, 3] += value * value
        for place in range(met):
            other = touched[place]
            squares = sums[other, 2] * sums[other, 3] if shared else own_squares[item] * target_squares[other]
            trust = sums[other, 0] / (sums[other, 0] + shrinkage)
            scores[place, 0] = trust * sums[other, 1] / math.sqrt(squares) if other != item and squares > 1e-12 else 0
            for column in range(4):
                sums[other, column] = 0
        for place in best_rows(touched[:met], scores[:met], everything, count):
            columns[filled], weights[filled] = touched[place], scores[place, 0]
            filled += 1
        offsets[item - start + 1] = filled
    return weights[:filled], columns[:filled], offsets
