import numpy as np
import pytest

from nextpick.models.graphs import best_rows


@pytest.mark.parametrize("count", [1, 10, 300, 6000])
@pytest.mark.parametrize("levels", [3, 1_000_000])
def test_the_best_of_many_are_those_that_a_stable_sort_puts_first(count, levels):
    random = np.random.default_rng(0)
    gate, items = random.random(4000) < 0.8, random.permutation(5000).astype(np.int32)
    scores = random.integers(-1, levels, (len(items), 2)).astype(np.float32)
    scores[:, 1].sort()
    scores[::500], scores[7::900] = np.nan, np.inf
    is_open, expected = np.isin(items, np.flatnonzero(gate)), []
    for column in scores.T:
        rows = np.flatnonzero(is_open & (column > 0))
        expected += sorted(rows[np.argsort(-column[rows], kind="stable")[:count]])
    assert best_rows(items, scores, gate, count).tolist() == expected
