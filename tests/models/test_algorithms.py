"""Each kernel against the textbook formula, or against the library that it stands in for."""

import lightgbm
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from nextpick.models import ease, sequences, strongest, trees
from nextpick.models.dataset import column_sums
from nextpick.models.graphs import best, graph_of, spread, stored_graph
from nextpick.models.least_squares import solve
from nextpick.models.neighbours import neighbours


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("measure", ["cosine", "adjusted-cosine", "pearson"])
def test_similarities_follow_their_formulas(random, measure):
    known = random.random((30, 8)) < 0.6
    ratings = random.uniform(1, 5, known.shape) * known
    means = {
        "cosine": 0,
        "adjusted-cosine": (ratings.sum(1) / known.sum(1))[:, None],
        "pearson": ratings.sum(0) / known.sum(0),
    }
    centred, expected = (ratings - means[measure]) * known, np.zeros((8, 8))
    for one, other in zip(*np.nonzero(1 - np.eye(8)), strict=True):
        both = known[:, one] & known[:, other]
        a, b = centred[both if measure == "pearson" else slice(None)][:, [one, other]].T
        expected[one, other] = a @ b / np.linalg.norm(a) / np.linalg.norm(b) * both.sum() / (both.sum() + 3)
    found = neighbours(sp.csr_array(ratings.astype(np.float32)), measure, 8, 3, 1)
    assert np.allclose(found.toarray(), np.maximum(expected, 0), atol=1e-5)


def test_spreading_is_a_matrix_product(random):
    links = sp.random_array((20, 50), density=0.2, rng=random, format="csr")
    seeds, weights, slots = np.int32([3, 7, 99]), random.random((3, 2), np.float32), np.full(50, -1, np.int32)
    items, scores, _ = spread(graph_of(stored_graph(links)), seeds, weights, slots)
    dense = np.zeros((50, 2))
    dense[items] = scores
    assert np.allclose(dense, links[[3, 7]].T @ weights[:2], atol=1e-6)
    assert (slots == -1).all()


@given(st.lists(st.tuples(st.integers(-3, 9), st.booleans())), st.integers(0, 12))
def test_best_is_the_top_of_the_open_positive_scores(entries, count):
    scores, gate = np.float32([score for score, _ in entries]), np.array([open for _, open in entries], bool)
    found = best(np.arange(len(entries), dtype=np.int32), scores[:, None], gate, count)
    assert gate[found].all()
    assert sorted(scores[found], reverse=True) == sorted(scores[gate & (scores > 0)], reverse=True)[:count]


def test_the_solver_agrees_with_lapack(random):
    factors, weights, targets = (random.random(shape, np.float32) for shape in ((9, 5), 4, 4))
    rows, used = np.int32([2, -1, 5, 8]), [0, 2, 3]
    taken = factors[rows[used]]
    expected = np.linalg.solve(np.eye(5) + taken.T * weights[used] @ taken, targets[used] @ taken)
    assert np.allclose(solve(factors, rows, weights, targets, np.eye(5, dtype=np.float32)), expected, atol=1e-5)


def test_trees_score_as_lightgbm_does(random):
    features = random.normal(size=(2000, 6)).round(1).astype(np.float32)
    target = features[:, 0] * features[:, 1] + np.sin(features[:, 2])
    options = {"num_leaves": trees.LEAVES, "use_missing": False, "verbosity": -1, "num_threads": 1}
    booster = lightgbm.train(options, lightgbm.Dataset(features, target), 20)
    model = trees.flatten(booster.dump_model()["tree_info"], list("abcdef"))
    scores = trees.score(model, model["features"], np.ascontiguousarray(features.T))
    assert np.allclose(scores, booster.predict(features), atol=1e-5)
    first, second = (trees.contributions(model, model["features"], row) for row in features[:2])
    assert first.sum() - second.sum() == pytest.approx(scores[0] - scores[1], abs=1e-4)


@given(st.lists(st.lists(st.integers(-2, 5), max_size=12), min_size=1, max_size=4), st.integers(0, 8))
def test_the_strongest_entries_are_those_of_a_stable_sort(rows, count):
    columns, offsets = [place for row in rows for place in range(len(row))], np.cumsum([0, *map(len, rows)])
    values = np.float32([value for row in rows for value in row])
    found = strongest.strongest_in_rows(sp.csr_array((values, np.int32(columns), offsets), (len(rows), 12)), count)
    for row, start, end in zip(rows, found.indptr, found.indptr[1:], strict=False):
        expected = sorted(enumerate(row), key=lambda entry: -entry[1])[:count]
        assert list(zip(found.indices[start:end], found.data[start:end], strict=True)) == expected


def test_rare_items_keep_few_links_only_in_a_large_catalog(monkeypatch):
    liked = sp.csr_array(np.float32([[1] * 80, *[[1] + [0] * 79] * 9]))

    def lengths():
        by_cosine = neighbours(liked, "cosine", 60, 3, 1)
        by_order = sequences.followers(liked, liked.data, column_sums(liked))
        return [np.diff(links.indptr)[[0, 40]].tolist() for links in (by_cosine, by_order)]

    assert lengths() == [[60, 60], [12, 24]]
    monkeypatch.setattr(strongest, "LARGE_CATALOG", 79)
    assert lengths() == [[60, 10], [12, 10]]


def test_ease_follows_its_formula(random):
    liked, items = np.float32(random.random((60, 9)) < 0.4), random.permutation(12)[:9]
    gram = liked.T @ liked
    inverse, expected = np.linalg.inv(gram + 50 * np.sqrt(gram.diagonal().mean()) * np.eye(9)), np.zeros((12, 12))
    expected[np.ix_(items, items)] = np.maximum(-inverse / inverse.diagonal(), 0)
    links = ease.from_likings([sp.csr_array(liked[:20]), sp.csr_array(liked[20:])], items, 12)
    found = sp.csr_array((links["weights"], links["targets"], links["offsets"]), (12, 12))
    assert np.allclose(found.toarray(), expected, atol=1e-6)
