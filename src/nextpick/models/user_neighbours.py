"""User-based filtering. Users are stored as bare rows, with no ids, and are matched anew on each request."""

import numpy as np
import scipy.sparse as sp

from nextpick.models.dataset import Dataset, first_in_rows, row_of_entries, strength, with_values
from nextpick.models.graphs import LINK_BUDGET, Evidence, best_rows, graph_of, spread, stored_graph
from nextpick.models.strongest import strongest_in_rows
from nextpick.state.arrays import Doubles, Floats, Ints, Longs
from nextpick.storage.array_folders import Arrays

MOST_USERS = 100_000
USERS_PER_ITEM = 100
ITEMS_PER_USER = 150
NEIGHBOURS = 30
_ANYONE = np.ones(MOST_USERS, np.bool_)


def fit(data: Dataset) -> Arrays | None:
    users, _ = last_active(data)
    return from_likings(first_in_rows(data.likings[users], ITEMS_PER_USER), data.fans) if len(users) else None


def last_active(data: Dataset) -> tuple[Longs, Doubles]:
    """The users to store, most recently active first, and when that was."""
    times = np.zeros(data.shape[0])
    times[data.users] = data.events["time"]
    telling = np.flatnonzero(np.diff(data.likings.indptr) >= 2)
    users = telling[np.argsort(-times[telling], kind="stable")[:MOST_USERS]]
    return users, times[users]


def from_likings(liked: sp.csr_array, all_fans: Longs) -> Arrays:
    liked = with_values(liked, strength(liked.data))
    users = row_of_entries(liked)
    rarity = np.log1p(liked.shape[0] / all_fans[liked.indices])
    matching = with_values(liked, rarity * liked.data / np.sqrt(np.bincount(users, liked.data**2))[users])
    fans = strongest_in_rows(sp.csr_array(matching.T), USERS_PER_ITEM)
    return stored_graph(fans, "fans-") | stored_graph(liked, "likes-")


def score(model: Arrays, seeds: Ints, weights: Floats, slots: Ints) -> Evidence:
    users = spread(graph_of(model, "fans-"), seeds, weights, slots, LINK_BUDGET)
    nearest = best_rows(users.items, users.scores, _ANYONE, NEIGHBOURS)
    say = users.scores[nearest] ** 2
    return spread(
        graph_of(model, "likes-"), users.items[nearest], say / max(say.sum(), np.float32(1e-12)), slots, LINK_BUDGET
    )
