"""Which items are bought together. Purchases with no basket share one when a user made them within the hour."""

import numpy as np
import scipy.sparse as sp

from nextpick.models.dataset import Dataset, first_in_rows, with_values
from nextpick.models.graphs import stored_graph
from nextpick.models.similarity import most_similar
from nextpick.state.arrays import Ints
from nextpick.state.interest import PURCHASE, SAME_ORDER
from nextpick.storage.array_folders import Arrays

PARTNERS = 40
SHRINKAGE = 5
ITEMS_PER_BASKET = 200


def fit(data: Dataset) -> Arrays | None:
    contents, buyers = baskets_of(data)
    return stored_graph(most_similar(contents, contents, PARTNERS, SHRINKAGE, data.threads)) if len(buyers) else None


def baskets_of(data: Dataset) -> tuple[sp.csr_array, Ints]:
    """Baskets by items, and whose each basket is."""
    bought = np.flatnonzero((data.events["type"] == PURCHASE) & (data.shown > 0))
    bought = bought[np.lexsort((data.baskets[bought], data.users[bought]))]
    users, named, times = data.users[bought], data.baskets[bought], data.events["time"][bought]
    starts = np.ones(len(bought), np.bool_)
    starts[1:] = (np.diff(users) != 0) | (np.diff(named) != 0) | ((named[1:] < 0) & (np.diff(times) > SAME_ORDER))
    entries = (np.ones(len(bought), np.float32), (np.cumsum(starts, dtype=np.int32) - 1, data.events["item"][bought]))
    contents = first_in_rows(sp.csr_array(entries, (starts.sum(), data.item_count)), ITEMS_PER_BASKET)
    return with_values(contents, 1), users[starts]
