"""ALS for implicit feedback (Hu, Koren and Volinsky, 2008). Only the items' factors are kept."""

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from nextpick.models.dataset import Dataset, strength, with_values
from nextpick.models.least_squares import row_table, rows_of, solve
from nextpick.state.arrays import Floats, Ints, Longs
from nextpick.storage.array_folders import Arrays

FACTORS = 48
ROUNDS = 10
# Enough to follow on from the factors of a somewhat shorter log.
FURTHER_ROUNDS = 3
CONFIDENCE = 5.0
PENALTY = 30.0
_LEAST_KNOWN = 0.75


def fit(data: Dataset) -> Arrays | None:
    """Goes on from the factors of an earlier fit, where that knew most of the items."""
    from implicit.cpu.als import AlternatingLeastSquares

    items = most_liked(data.fans)
    if len(items) < 2:
        return None
    confidence = confidence_of(data, items)
    penalty = penalty_for(confidence.sum())
    with threadpool_limits(1, "blas"):
        als = AlternatingLeastSquares(
            FACTORS, penalty, iterations=ROUNDS, num_threads=data.threads, random_state=data.seed
        )
        earlier = data.earlier.get("als")
        if earlier and len(earlier["items"]) >= max(FACTORS, _LEAST_KNOWN * len(items)):
            rows = rows_of(earlier["rows"], items)
            als.item_factors, als.iterations = earlier["factors"][rows] * (rows >= 0)[:, None], FURTHER_ROUNDS
        als.fit(sp.csr_matrix(confidence), show_progress=False)
    return stored(items, als.item_factors, penalty, data.item_count)


def most_liked(fans: Longs) -> Ints:
    """Factors are stored most liked first, so that a request can scan only the top of them."""
    return np.argsort(-fans, kind="stable")[: (fans >= 2).sum()].astype(np.int32)


def confidence_of(data: Dataset, items: Ints) -> sp.csr_array:
    return with_values(data.likings, 1 + CONFIDENCE * strength(data.likings.data))[:, items]


def penalty_for(total_confidence: float) -> float:
    """A fixed penalty would shrink a small project's factors to nothing."""
    return min(PENALTY, float(np.sqrt(total_confidence)) / 10)


def stored(items: Ints, factors: Floats, penalty: float, item_count: int) -> Arrays:
    factors = np.ascontiguousarray(factors, np.float32)
    gram = (factors.T @ factors + penalty * np.eye(FACTORS)).astype(np.float32)
    return {"items": items, "rows": row_table(items, item_count), "factors": factors, "gram": gram}


def user_vector(model: Arrays, items: Ints, strengths: Floats) -> Floats:
    extra = np.float32(CONFIDENCE) * strengths
    return solve(model["factors"], rows_of(model["rows"], items), extra, extra + 1, model["gram"])
