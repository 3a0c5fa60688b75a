"""Each item's most similar items, without ever holding the whole similarity matrix."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import scipy.sparse as sp

from nextpick.models.dataset import column_sums
from nextpick.models.strongest import keep_strongest, row_widths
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
    items, widths = by_item.shape[0], row_widths(np.diff(by_item.indptr), count)
    own, others = (column_sums(matrix, 2) if squares is None else squares for matrix in (sources, targets))
    arrays = (*_arrays(by_item), *_arrays(targets), own.astype(np.float32), others.astype(np.float32))

    def block(start: int) -> sp.csr_array:
        end = min(items, start + _ROWS_PER_TASK)
        links = _most_similar(start, end, *arrays, widths, int(widths[start:end].sum()), np.float32(shrinkage), shared)
        return sp.csr_array(links, (end - start, items))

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
    widths: Longs,
    room: int,
    shrinkage: np.float32,
    shared: bool,
) -> tuple[Floats, Ints, Ints]:
    items, one = len(target_squares), np.float32(1)
    # For each other item: the shared contexts and the dot product, and both squared lengths over those contexts.
    sums, squares = np.zeros((items, 2), np.float32), np.zeros((items if shared else 0, 2), np.float32)
    touched, scores = np.empty(items + 1, np.int32), np.empty(items, np.float32)
    weights, columns = np.empty(room, np.float32), np.empty(room, np.int32)
    offsets, filled = np.zeros(end - start + 1, np.int32), 0
    for item in range(start, end):
        met = np.uint64(0)
        for entry in range(context_offsets[item], context_offsets[item + 1]):
            own, context = own_values[entry], contexts[entry]
            # Unsigned indices and no branch on the data: this loop runs for every pair of every context.
            for link in range(np.uint64(target_offsets[context]), np.uint64(target_offsets[context + 1])):
                other, value = np.uint32(targets[link]), target_values[link]
                touched[met] = other
                met += np.uint64(sums[other, 0] == 0)
                sums[other, 0] += one
                sums[other, 1] += own * value
                if shared:
                    squares[other, 0] += own * own
                    squares[other, 1] += value * value
        sums[item, 1] = 0
        for place in range(met):
            other = np.uint32(touched[place])
            lengths = squares[other, 0] * squares[other, 1] if shared else own_squares[item] * target_squares[other]
            score = sums[other, 0] * sums[other, 1] / ((sums[other, 0] + shrinkage) * np.sqrt(lengths))
            scores[place] = score if lengths > np.float32(1e-12) else np.float32(0)
            sums[other, 0] = sums[other, 1] = 0
            if shared:
                squares[other, 0] = squares[other, 1] = 0
        kept = slice(filled, filled + widths[item])
        filled += keep_strongest(touched[:met], scores[:met], 0.0, columns[kept], weights[kept])
        offsets[item - start + 1] = filled
    return weights[:filled], columns[:filled], offsets
