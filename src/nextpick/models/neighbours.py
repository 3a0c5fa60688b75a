"""Item neighbours (Sarwar et al., "Item-based collaborative filtering recommendation algorithms", 2001)."""

from typing import Literal, TypeAlias

import numpy as np
import scipy.sparse as sp

from nextpick.models.dataset import Dataset, row_of_entries, strength, with_values
from nextpick.models.graphs import stored_graph
from nextpick.models.similarity import most_similar
from nextpick.state.arrays import Doubles
from nextpick.storage.array_folders import Arrays

Measure: TypeAlias = Literal["cosine", "adjusted-cosine", "pearson"]

NEIGHBOURS = 60
SHRINKAGE: dict[Measure, float] = {"cosine": 5, "adjusted-cosine": 10, "pearson": 25}


def fit(data: Dataset, measure: Measure) -> Arrays:
    return stored_graph(
        neighbours(preferences_of(data, measure), measure, NEIGHBOURS, SHRINKAGE[measure], data.threads)
    )


def preferences_of(data: Dataset, measure: Measure) -> sp.csr_array:
    if measure != "cosine":
        return data.preferences
    liked = data.recent_likings
    # That two items share a user who likes everything says little.
    breadth = np.log2(2 + np.diff(liked.indptr))[row_of_entries(liked)]
    return with_values(liked, strength(liked.data) / breadth)


def neighbours(preferences: sp.csr_array, measure: Measure, count: int, shrinkage: float, threads: int) -> sp.csr_array:
    preferences = centred(preferences, measure)
    return most_similar(preferences, preferences, count, shrinkage, threads, shared=measure == "pearson")


def centred(preferences: sp.csr_array, measure: Measure, means: Doubles | None = None) -> sp.csr_array:
    """Adjusted cosine centres on each user's mean. Pearson centres on each item's, which `means` may give."""
    if measure == "cosine":
        return preferences
    owners = preferences.indices if measure == "pearson" else row_of_entries(preferences)
    if means is None:
        means = np.bincount(owners, preferences.data) / np.maximum(np.bincount(owners), 1)
    return with_values(preferences, preferences.data - means[owners])
