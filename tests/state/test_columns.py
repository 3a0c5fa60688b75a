import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nextpick.state.columns import ListColumn
from nextpick.state.vector_column import VectorColumn

ITEMS = np.arange(6, dtype=np.int32)
VECTORS = st.none() | st.lists(st.integers(-3, 3).map(float), min_size=1, max_size=3)


def reloaded(column):
    copy = VectorColumn()
    copy.load(column.save())
    return copy


@given(st.lists(st.tuples(st.integers(0, 5), VECTORS, st.booleans()), max_size=25))
def test_each_item_has_its_last_vector_through_edits_and_restarts(edits):
    column, expected = VectorColumn(), {}
    column.reserve(len(ITEMS))
    for item, vector, restarts in edits:
        column.set(item, vector)
        expected[item] = vector or []
        column = reloaded(column) if restarts else column
    assert column.tables.keys() == {len(vector) for vector in expected.values() if vector}
    for length in column.tables:
        wanted = np.zeros((len(ITEMS), length))
        for item, vector in expected.items():
            if len(vector) == length:
                wanted[item] = np.array(vector) / (np.linalg.norm(vector) or 1)
        assert np.allclose(column.of(ITEMS, length), wanted)


def test_one_long_vector_widens_no_other_item():
    column = VectorColumn()
    column.reserve(10)
    column.set(0, [1.0] * 4096)
    column.reserve(10_000)
    column.set(1, [3.0, 4.0])
    for each in (column, reloaded(column)):
        assert sum(table.vectors.size for table in each.tables.values()) == each.save()["values"].size == 4098


def test_vectors_of_like_lengths_are_stored_as_a_padded_row_for_each_item():
    stored = {"values": np.array([[0.6, 0.8], [0, 0], [1, 0]], np.float32), "lengths": np.array([2, 0, 1], np.int32)}
    column = VectorColumn()
    column.load(stored)
    assert column.of(ITEMS[:3], 1).tolist() == [[0], [0], [1]]
    np.testing.assert_equal(column.save(), stored)


@given(st.lists(st.tuples(st.integers(0, 5), st.lists(st.sampled_from("abcdefgh"))), max_size=20), st.integers(0, 20))
def test_the_count_of_values_in_use_follows_edits(edits, first_asked):
    column, rows = ListColumn(), {}
    column.reserve(len(ITEMS))
    for step, (item, values) in enumerate(edits):
        column.set(item, values)
        rows[item] = values
        if step >= first_asked:
            assert column.holders().in_use == len({value for row in rows.values() for value in row})
