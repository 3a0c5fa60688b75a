"""Which items come soon after which, over the whole history."""

import numpy as np
import scipy.sparse as sp

from nextpick.models.dataset import Dataset, column_sums, row_of_entries, strongest_in_rows
from nextpick.models.graphs import best_rows, stored_graph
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
    links = _followers(*starts, *walks, (counts + SHRINKAGE) ** -0.7, (counts + SHRINKAGE) ** -0.3)
    return strongest_in_rows(sp.csr_array(links, (len(counts), len(counts))).sorted_indices(), FOLLOWERS)


@kernel
def _followers(
    edges: Longs, places: Longs, says: Floats, users: Longs, items: Ints, fading: Doubles, own: Doubles, others: Doubles
) -> tuple[Floats, Ints, Longs]:
    sums, everything = np.zeros(len(own)), np.ones(len(own), np.bool_)
    touched, scores = np.empty(len(own), np.int32), np.empty((len(own), 1), np.float32)
    room = min(len(own) * FOLLOWERS, len(places) * 2 * REACH)
    weights, columns, offsets = np.empty(room, np.float32), np.empty(room, np.int32), np.zeros(len(own) + 1, np.int64)
    filled = 0
    for item in range(len(own)):
        met = 0
        for entry in range(edges[item], edges[item + 1]):
            here = places[entry]
            for there in range(max(0, here - REACH), min(len(items), here + REACH + 1)):
                other, direction = items[there], BACKWARD_WEIGHT if there < here else 1.0
                if users[there] == users[here] and other != item:
                    touched[met] = other
                    met += sums[other] == 0
                    sums[other] += says[entry] * fading[abs(there - here) - 1] * direction
        for place in range(met):
            scores[place, 0] = sums[touched[place]] * own[item] * others[touched[place]]
            sums[touched[place]] = 0
        for place in best_rows(touched[:met], scores[:met], everything, FOLLOWERS):
            columns[filled], weights[filled] = touched[place], scores[place, 0]
            filled += 1
        offsets[item + 1] = filled
    return weights[:filled], columns[:filled], offsets
