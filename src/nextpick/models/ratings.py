"""ALS on explicit ratings, with a bias for each user and item (Koren, Bell and Volinsky, 2009)."""

import numpy as np
import scipy.sparse as sp

from nextpick.models.dataset import Dataset
from nextpick.models.least_squares import products, row_table, rows_of, solve, solve_each
from nextpick.state.arrays import Floats, Ints
from nextpick.storage.array_folders import Arrays

FACTORS = 15
ROUNDS = 10
# For ratings scaled to a best of 5.
SCALE = 5.0
PENALTY = np.diag([3.0] + [12.0] * FACTORS).astype(np.float32)


def fit(data: Dataset) -> Arrays | None:
    if not data.ratings.nnz:
        return None
    items = np.flatnonzero(np.bincount(data.ratings.indices)).astype(np.int32)
    by_user = scaled(data, items)
    by_item, mean, of_items = by_user.T.tocsr(), by_user.data.mean(), first_guess(len(items), data.seed)
    for _ in range(ROUNDS):
        of_items = step(by_item, step(by_user, of_items, mean), mean)
    span = [data.ratings.data.min(), data.ratings.data.max(), data.state.top_rating]
    return stored(items, of_items, mean, span, data.item_count)


def scaled(data: Dataset, items: Ints) -> sp.csr_array:
    return data.ratings[:, items] * np.float32(SCALE / data.state.top_rating)


def first_guess(items: int, seed: int) -> Floats:
    return np.random.default_rng(seed).normal(0, 0.1, (items, 1 + FACTORS)).astype(np.float32)


def stored(items: Ints, of_items: Floats, mean: float, span: list[float], item_count: int) -> Arrays:
    """`span` is the lowest rating, the highest, and the best possible."""
    return {
        "items": items,
        "rows": row_table(items, item_count),
        # The first column is all ones, and carries the user's bias.
        "factors": _with_ones(of_items),
        # The last is for an item that nobody rated.
        "baselines": np.append(mean + of_items[:, 0], mean).astype(np.float32),
        "range": np.array(span, np.float32),
    }


def user_vector(model: Arrays, items: Ints, ratings: Floats) -> Floats:
    rows = rows_of(model["rows"], items)
    residuals = ratings * np.float32(SCALE / model["range"][2]) - model["baselines"][rows]
    return solve(model["factors"], rows, np.ones(len(rows), np.float32), residuals, PENALTY)


def predict(model: Arrays, vector: Floats, items: Ints) -> Floats:
    rows, (lowest, highest, top) = rows_of(model["rows"], items), model["range"]
    personal = np.where(rows < 0, vector[0], products(model["factors"], rows, vector[None])[:, 0])
    predicted: Floats = ((model["baselines"][rows] + personal) * (top / np.float32(SCALE))).clip(lowest, highest)
    return predicted


def step(ratings: sp.csr_array, others: Floats, mean: float) -> Floats:
    residuals = (ratings.data - mean - others[ratings.indices, 0]).astype(np.float32)
    offsets, rows = ratings.indptr.astype(np.int64), ratings.indices.astype(np.int32)
    return solve_each(_with_ones(others), offsets, rows, residuals, PENALTY)


def _with_ones(solved: Floats) -> Floats:
    factors = solved.copy()
    factors[:, 0] = 1
    return factors
