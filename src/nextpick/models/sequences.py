"""Which items come soon after which, over the whole history."""

from functools import partial

import numpy as np
import scipy.sparse as sp

from nextpick.models.dataset import Dataset, column_sums, row_of_entries
from nextpick.models.graphs import stored_graph
from nextpick.models.strongest import keep_strongest, row_widths
from nextpick.state.arrays import Doubles, Floats, Ints, Longs, kernel
from nextpick.storage.array_folders import Arrays

REACH = 12
BACKWARD_WEIGHT = 0.5
FOLLOWERS = 60
SHRINKAGE = 5


def fit(data: Dataset) -> Arrays:
    trails = trails_of(data)
    return stored_graph(followers(trails, trails.data, column_sums(trails)))


def trails_of(data: Dataset) -> sp.csr_array:
    """A row for each user, with an entry for each event that shows interest, in time order."""
    liked = data.shown > 0
    offsets = np.searchsorted(data.users[liked], np.arange(data.shape[0] + 1)).astype(np.int32)
    return sp.csr_array((np.ones(liked.sum(), np.float32), data.events["item"][liked], offsets), data.shape)


def followers(trails: sp.csr_array, says: Floats, counts: Doubles) -> sp.csr_array:
    """`says` is how much each entry counts as a starting point, and `counts` are each item's entries in all trails."""
    places = np.flatnonzero(says)
    by_item = sp.csr_array((says[places], (trails.indices[places], places)), (len(counts), max(1, trails.nnz)))
    starts = by_item.indptr.astype(np.int64), by_item.indices.astype(np.int64), by_item.data
    walks = row_of_entries(trails), trails.indices.astype(np.int32), np.arange(1.0, REACH + 1) ** -0.5
    damping = (counts + SHRINKAGE) ** -0.7, (counts + SHRINKAGE) ** -0.3
    widths = np.minimum(row_widths(np.diff(by_item.indptr), FOLLOWERS), counts * 2 * REACH).astype(np.int64)
    return sp.csr_array(_followers(*starts, *walks, *damping, widths, int(widths.sum())), (len(counts), len(counts)))


@partial(kernel, for_threads=True)
def _followers(
    edges: Longs,
    places: Longs,
    says: Floats,
    users: Longs,
    items: Ints,
    fading: Doubles,
    own: Doubles,
    others: Doubles,
    widths: Longs,
    room: int,
) -> tuple[Floats, Ints, Longs]:
    sums, touched, scores = np.zeros(len(own)), np.empty(len(own), np.int32), np.empty(len(own), np.float32)
    weights, columns, offsets = np.empty(room, np.float32), np.empty(room, np.int32), np.zeros(len(own) + 1, np.int64)
    filled = 0
    for item in range(len(own)):
        met = 0
        for entry in range(edges[item], edges[item + 1]):
            here = places[entry]
            for there in range(max(0, here - REACH), min(len(items), here + REACH + 1)):
                other, direction = np.uint32(items[there]), BACKWARD_WEIGHT if there < here else 1.0
                if users[there] == users[here] and other != item:
                    touched[met] = other
                    met += sums[other] == 0
                    sums[other] += says[entry] * fading[abs(there - here) - 1] * direction
        for place in range(met):
            scores[place] = sums[touched[place]] * own[item] * others[touched[place]]
            sums[touched[place]] = 0
        kept = slice(filled, filled + widths[item])
        filled += keep_strongest(touched[:met], scores[:met], 0.0, columns[kept], weights[kept])
        offsets[item + 1] = filled
    return weights[:filled], columns[:filled], offsets
