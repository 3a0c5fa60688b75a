"""What the algorithms learn from: the events up to a moment, and the state at that moment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nextpick.core.records import Fields
from nextpick.state.arrays import Doubles, Floats, Ints, Longs, Mask
from nextpick.state.interest import EventRows, interests
from nextpick.state.sessions import session_key
from nextpick.state.state import State
from nextpick.state.taste import LIKING, RATING, taste_of
from nextpick.storage.array_folders import Arrays

# Pairs grow with the square of a user's items, so only the most recent count towards similarity.
ITEMS_PER_USER = 500


class Tastes(NamedTuple):
    """A row for each user and item that they touched: by user, and then most recent first."""

    users: Ints
    items: Ints
    liking: Floats
    rating: Floats


@dataclass(frozen=True)
class Dataset:
    """Events are sorted by user and then time, and name each group of variants by its leader."""

    state: State
    events: EventRows
    users: Ints
    baskets: Ints
    user_ids: Sequence[str]
    user_fields: Sequence[Fields | None]
    weights: Floats
    tastes: Tastes
    threads: int
    seed: int
    # By name, models that were fitted on a part of these events, with the same weights.
    earlier: Mapping[str, Arrays] = field(default_factory=dict)

    @property
    def item_count(self) -> int:
        return len(self.state.catalog)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.user_fields), self.item_count

    @cached_property
    def shown(self) -> Floats:
        return interests(self.events, self.weights, np.full(len(self.events), self.state.top_rating))

    @cached_property
    def likings(self) -> sp.csr_array:
        """Users by items, where the user likes the item. Each row is ordered by recency, not by item."""
        _, _, liking, _ = self.tastes
        return self._matrix(liking > 0, liking)

    @cached_property
    def recent_likings(self) -> sp.csr_array:
        return first_in_rows(self.likings, ITEMS_PER_USER)

    @cached_property
    def preferences(self) -> sp.csr_array:
        """As `recent_likings`, with dislikes below zero."""
        _, _, liking, _ = self.tastes
        return first_in_rows(self._matrix(liking != 0, liking), ITEMS_PER_USER)

    @cached_property
    def ratings(self) -> sp.csr_array:
        _, _, _, rating = self.tastes
        return self._matrix(~np.isnan(rating), rating)

    @cached_property
    def fans(self) -> Longs:
        """How many users like each item."""
        return np.bincount(self.likings.indices, minlength=self.item_count)

    @cached_property
    def draws(self) -> Doubles:
        return draws_of(self.user_ids)

    def _matrix(self, kept: Mask, values: Floats) -> sp.csr_array:
        users, items, _, _ = self.tastes
        offsets = np.searchsorted(users[kept], np.arange(self.shape[0] + 1)).astype(np.int32)
        return sp.csr_array((values[kept], items[kept], offsets), self.shape)


def tastes_of(events: EventRows, actors: Ints, weights: Floats, state: State) -> Tastes:
    edges = np.flatnonzero(np.diff(actors, prepend=-1, append=-1)).tolist()
    keys, slots = np.arange(len(state.catalog), dtype=np.int32), np.full(len(state.catalog), -1, np.int32)
    users, items = np.empty(len(events), np.int32), np.empty(len(events), np.int32)
    liking, rating = np.empty(len(events), np.float32), np.empty(len(events), np.float32)
    end = 0
    for first, last in pairwise(edges):
        taste = taste_of(events[first:last], keys, weights, state.top_rating, 0.0, slots)
        rows = slice(end, end := end + len(taste.items))
        users[rows], items[rows] = actors[first], taste.items
        liking[rows], rating[rows] = taste.facts[:, LIKING], taste.facts[:, RATING]
    return Tastes(users[:end], items[:end], liking[:end], rating[:end])


def draws_of(user_ids: Sequence[str]) -> Doubles:
    """A lot from 0 to 1 for each user. Samples made by it are the same however the users are split up."""
    return np.array(list(map(session_key, user_ids)), np.float64) / 2**63


def strength(liking: Floats) -> Floats:
    """A liking as a weight near 1. The tenth purchase says less than the first."""
    return np.sqrt(np.minimum(np.abs(liking), np.float32(8)) / np.float32(2))


def with_values(matrix: sp.csr_array, values: np.typing.ArrayLike) -> sp.csr_array:
    """A matrix with the same entries. It has its own indices, since SciPy may sort them in place."""
    data = np.broadcast_to(values, matrix.data.shape).astype(np.float32)
    return sp.csr_array((data, matrix.indices.copy(), matrix.indptr), matrix.shape)


def row_of_entries(matrix: sp.csr_array) -> Longs:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def entries_where(matrix: sp.csr_array, kept: Mask) -> sp.csr_array:
    offsets = np.concatenate(([0], np.cumsum(kept)))[matrix.indptr].astype(matrix.indices.dtype)
    return sp.csr_array((matrix.data[kept], matrix.indices[kept], offsets), matrix.shape)


def first_in_rows(matrix: sp.csr_array, count: int) -> sp.csr_array:
    return entries_where(matrix, np.arange(matrix.nnz) - matrix.indptr[row_of_entries(matrix)] < count)


def column_sums(matrix: sp.csr_array, power: int = 1) -> Doubles:
    """The power 0 counts each column's entries."""
    return np.asarray(np.bincount(matrix.indices, matrix.data**power, matrix.shape[1]), np.float64)
