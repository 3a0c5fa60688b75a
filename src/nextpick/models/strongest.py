"""Keeps the strongest links of each item, in order, without sorting the rest."""

from functools import partial

import numpy as np
import scipy.sparse as sp

from nextpick.state.arrays import Floats, Ints, Longs, kernel

# Most items of a catalog this large were chosen once or twice. Full rows of their chance companions would take
# gigabytes, so a row's length follows the evidence for it.
LARGE_CATALOG = 200_000
LINKS_PER_ENTRY = 10


def row_widths(entries: Longs, count: int) -> Longs:
    """How many links each item keeps, from the number of users, baskets or events that it has."""
    per_entry = LINKS_PER_ENTRY if len(entries) > LARGE_CATALOG else count
    return np.minimum(entries.astype(np.int64) * per_entry, count)


def strongest_in_rows(matrix: sp.csr_array, count: int) -> sp.csr_array:
    """Each row's largest entries, largest first."""
    arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    weights = matrix.data.astype(np.float32, copy=False)
    room = int(np.minimum(np.diff(matrix.indptr), count).sum())
    return sp.csr_array(_in_rows(*arrays, weights, count, room), matrix.shape)


@partial(kernel, for_threads=True)
def keep_strongest(columns: Ints, weights: Floats, floor: float, kept_columns: Ints, kept_weights: Floats) -> int:
    """Fills the `kept` arrays with the largest weights above `floor`, and gives their number. Ties keep order."""
    room, filled, one = np.uint64(len(kept_weights)), np.uint64(0), np.uint64(1)
    for entry in range(len(weights) if room else 0):
        weight = weights[entry]
        if weight > floor:
            filled = min(filled + one, room)
            place = filled - one
            while place and kept_weights[place - one] < weight:
                kept_columns[place], kept_weights[place] = kept_columns[place - one], kept_weights[place - one]
                place -= one
            kept_columns[place], kept_weights[place] = columns[entry], weight
            if filled == room:
                floor = kept_weights[room - one]
    return np.int64(filled)  # type: ignore[return-value]


@partial(kernel, for_threads=True)
def _in_rows(offsets: Longs, columns: Ints, weights: Floats, count: int, room: int) -> tuple[Floats, Ints, Longs]:
    kept_columns, kept_weights = np.empty(room, np.int32), np.empty(room, np.float32)
    ends = np.zeros(len(offsets), np.int64)
    for row in range(len(offsets) - 1):
        given, kept = slice(offsets[row], offsets[row + 1]), slice(ends[row], ends[row] + count)
        found = keep_strongest(columns[given], weights[given], -np.inf, kept_columns[kept], kept_weights[kept])
        ends[row + 1] = ends[row] + found
    return kept_weights[: ends[-1]], kept_columns[: ends[-1]], ends
