"""EM clusters of users, with item neighbours inside each. No user is stored: a history is assigned on each request."""

import warnings
from collections import Counter
from collections.abc import Sequence

import msgspec
import numpy as np
import scipy.sparse as sp

from nextpick.models.dataset import Dataset, entries_where, first_in_rows, row_of_entries, strength, with_values
from nextpick.models.graphs import Evidence, graph_of, spread, stored_graph
from nextpick.models.least_squares import row_table, rows_of
from nextpick.models.neighbours import Measure, neighbours
from nextpick.state.arrays import Doubles, Floats, Ints, Longs
from nextpick.state.catalog import Catalog
from nextpick.storage.array_folders import Arrays, pack, unpack

CLUSTER_COUNTS = (2, 3, 4, 6, 8, 12)
# A smaller cluster has too few shared items to filter by.
FEWEST_MEMBERS = 20
SAMPLED_USERS = 4000
DIMENSIONS = 8
# The most recent items of a history decide its cluster.
PROFILE_ITEMS = 100
ITEMS_PER_USER = 200
MOST_ITEMS = 10_000
NEIGHBOURS = 30
SHRINKAGE = 5
# A description names nothing that fewer members share, which would give them away.
_FEWEST_FANS = 5
_DESCRIBED = 5
# Keeps a component from collapsing onto users who all liked the same one item.
_LEAST_VARIANCE = 0.01


class Cluster(msgspec.Struct, frozen=True):
    """What marks a cluster's members out, most telling first. Items are given by id."""

    users: int
    categories: list[str]
    items: list[str]


def fit(data: Dataset) -> Arrays:
    liked, users = likes_of(data)
    profiles = first_in_rows(liked, PROFILE_ITEMS)
    mixture = fit_mixture(profiles[np.sort(np.argsort(data.draws[users])[:SAMPLED_USERS])], data.seed)
    labels, count = assign(mixture, profiles), len(mixture["priors"])
    links = links_within(liked, labels, "cosine", NEIGHBOURS, SHRINKAGE, data.threads)
    sizes = np.bincount(labels, minlength=count)
    return mixture | links | described(data.state.catalog, fans_within(liked, labels, count), sizes)


def likes_of(data: Dataset) -> tuple[sp.csr_array, Longs]:
    """A row for each user who likes something, and who they are."""
    users = np.flatnonzero(np.diff(data.likings.indptr))
    liked = first_in_rows(data.likings[users], ITEMS_PER_USER)
    return with_values(liked, strength(liked.data)), users


def fans_within(preferences: sp.csr_array, labels: Longs, count: int) -> Longs:
    """Clusters by items."""
    items = preferences.shape[1]
    cells = labels[row_of_entries(preferences)] * items + preferences.indices
    return np.bincount(cells, minlength=count * items).reshape(count, items)


def described(catalog: Catalog, fans: Longs, sizes: Longs) -> Arrays:
    overall = fans.sum(axis=0) / sizes.sum()
    return {"plain": pack([_describe(catalog, own, int(size), overall) for own, size in zip(fans, sizes, strict=True)])}


def descriptions(model: Arrays) -> list[Cluster]:
    return msgspec.convert(unpack(model["plain"]), list[Cluster])


def fit_mixture(preferences: sp.csr_array, seed: int, counts: Sequence[int] = CLUSTER_COUNTS) -> Arrays:
    """The Gaussian mixture with the lowest BIC, over each user's direction among the leading singular vectors.

    It has one component where no count in `counts` does better and gives every cluster enough members.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture
    from sklearn.utils.extmath import randomized_svd

    sample = preferences[np.random.default_rng(seed).permutation(preferences.shape[0])[:SAMPLED_USERS]]
    items = _commonest(np.bincount(sample.indices))
    sample = sample[:, items]
    rarity = np.log1p(sample.shape[0] / np.bincount(sample.indices))
    scaled = sample.data * rarity[sample.indices]
    owners = row_of_entries(sample)
    unit_rows = with_values(sample, scaled / np.sqrt(np.bincount(owners, scaled**2))[owners])
    _, sizes, vectors = randomized_svd(unit_rows, min(DIMENSIONS, *sample.shape), random_state=seed)
    axes = (vectors[sizes > 1e-4 * sizes[0]].T * rarity[:, None]).astype(np.float32)
    points = _directions(sample @ axes)
    points = points[points.any(axis=1)]

    priors, means, variances = np.ones(1), points.mean(axis=0)[None], np.ones((1, axes.shape[1]))
    lowest = np.inf
    for count in (1, *counts):
        if len(points) >= count * FEWEST_MEMBERS:
            mixture = GaussianMixture(count, covariance_type="diag", reg_covar=_LEAST_VARIANCE, random_state=seed)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                members = np.bincount(mixture.fit_predict(points), minlength=count)
            if members.min() >= FEWEST_MEMBERS and (bic := mixture.bic(points)) < lowest:
                lowest, priors, means, variances = bic, mixture.weights_, mixture.means_, mixture.covariances_
    order = np.argsort(-priors, kind="stable")
    return {
        "rows": row_table(items, preferences.shape[1]),
        # The last row is for an item that the sample lacks.
        "axes": np.vstack((axes, np.zeros_like(axes[:1]))),
        "priors": priors[order],
        "means": means[order],
        "variances": variances[order],
    }


def assign(mixture: Arrays, preferences: sp.csr_array) -> Longs:
    """Each row's cluster."""
    axes = mixture["axes"][rows_of(mixture["rows"], np.arange(preferences.shape[1], dtype=np.int32))]
    return _likeliest(mixture, preferences @ axes)


def cluster_of(mixture: Arrays, items: Ints, strengths: Floats) -> int:
    """The cluster of one history, given most recent first."""
    axes = mixture["axes"][rows_of(mixture["rows"], items[:PROFILE_ITEMS])]
    return int(_likeliest(mixture, strengths[None, :PROFILE_ITEMS] @ axes)[0])


def links_within(
    preferences: sp.csr_array, labels: Longs, measure: Measure, count: int, shrinkage: float, threads: int
) -> Arrays:
    """One graph for all clusters. It has a row for each of the sorted `keys`, which join a cluster and an item."""
    keys = keys_of(fans_within(preferences, labels, labels.max() + 1))
    return stored_links(neighbours(by_key(preferences, labels, keys), measure, count, shrinkage, threads), keys)


def keys_of(fans: Longs) -> Longs:
    return np.concatenate([_keys(cluster, _commonest(own)) for cluster, own in enumerate(fans)])


def by_key(preferences: sp.csr_array, labels: Longs, keys: Longs) -> sp.csr_array:
    """With a column for each key. No two clusters share a column, so no neighbour is found across clusters."""
    wanted = labels[row_of_entries(preferences)] << 32 | preferences.indices
    columns = np.searchsorted(keys, wanted).clip(max=len(keys) - 1).astype(np.int32)
    keyed = sp.csr_array((preferences.data, columns, preferences.indptr), (len(labels), len(keys)))
    return entries_where(keyed, keys[columns] == wanted)


def stored_links(links: sp.csr_array, keys: Longs) -> Arrays:
    return stored_graph(links) | {"targets": (keys[links.indices] & 0xFFFFFFFF).astype(np.int32), "keys": keys}


def score(links: Arrays, cluster: int, seeds: Ints, weights: Floats, slots: Ints) -> Evidence:
    keys, wanted = links["keys"], _keys(cluster, seeds)
    rows = np.searchsorted(keys, wanted).clip(max=len(keys) - 1).astype(np.int32)
    known = keys[rows] == wanted
    evidence = spread(graph_of(links), rows[known], weights[known], slots)
    return evidence._replace(because=(keys[evidence.because] & 0xFFFFFFFF).astype(np.int32))


def _keys(cluster: int, items: Ints) -> Longs:
    return items.astype(np.int64) | int(cluster) << 32


def _commonest(fans: Longs) -> Ints:
    return np.sort(np.argsort(-fans, kind="stable")[: min(MOST_ITEMS, np.count_nonzero(fans))]).astype(np.int32)


def _directions(points: Floats) -> Doubles:
    """Length would only tell how active a user is."""
    lengths = np.linalg.norm(points, axis=1, keepdims=True).astype(np.float64)
    return np.where(lengths > 1e-4, points / np.maximum(lengths, 1e-4), 0)


def _likeliest(mixture: Arrays, points: Floats) -> Longs:
    """A history with no direction goes to cluster 0, the largest."""
    directions = _directions(points)
    surprise = [
        ((directions - mean) ** 2 / variance + np.log(variance)).sum(axis=1) - 2 * np.log(prior)
        for prior, mean, variance in zip(mixture["priors"], mixture["means"], mixture["variances"], strict=True)
    ]
    return np.where(directions.any(axis=1), np.argmin(surprise, axis=0), 0)


def _describe(catalog: Catalog, fans: Longs, size: int, overall: Doubles) -> Cluster:
    # Part of the overall share is taken off, so that not every cluster is described by the best sellers.
    marked = fans - 0.8 * size * overall
    marked[fans < _FEWEST_FANS] = 0
    items = [item for item in np.argsort(-marked, kind="stable")[:200].tolist() if marked[item] > 0]
    categories: Counter[str] = Counter()
    for item in items:
        categories.update(dict.fromkeys(catalog.categories(item), round(1000 * marked[item])))
    names = [name for name, _ in categories.most_common(_DESCRIBED)]
    return Cluster(size, names, [catalog.ids.texts[item] for item in items[:_DESCRIBED]])
