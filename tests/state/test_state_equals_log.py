"""However records are batched, and wherever workers checkpoint or restart, state is that of the log."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.core.records import Batch, Deletion, Edit, Event
from nextpick.core.settings import Settings
from nextpick.state.counters import RATING_SUM, RATINGS
from nextpick.state.state import State
from nextpick.storage.memory import MemoryStateStore

NAMES = list("abcde")
names, times = st.sampled_from(NAMES), st.integers(0, 9000).map(float)
types = st.sampled_from(["view", "purchase", "rate", "like", "pass", "block", "impression", "tag"])
events = st.builds(Event, st.just(""), types, names, names, times, st.just(8000.0), st.integers(1, 5), text=names)
values = st.none() | st.sampled_from(["red apple", "green pear"])
fields = st.fixed_dictionaries({}, optional={"title": values, "group": values, "available": st.booleans()})
subjects = st.sampled_from(["item", "user"])
edits = st.builds(Edit, subjects, names, fields, times, st.booleans())
logs = st.lists(st.one_of(events, events, edits, st.builds(Deletion, subjects, names, times)), max_size=40)


def apply(state, records, end):
    if end > state.position:
        state.apply(Batch(list(range(state.position + 1, end + 1)), records[state.position : end]))


def summary(state):
    count = len(state.catalog)
    catalog, counters = state.catalog, state.counters
    return {
        "ids": catalog.ids.texts,
        "catalog": [array[:count].tolist() for array in (catalog.offered, catalog.leaders, catalog.arrived)],
        "counts": [array[:count].round(6).tolist() for array in (counters.log_counts, counters.tallies)],
        "followers": state.sessions.followers[:count].tolist(),
        "terms": [sorted(state.content.row(item).tolist()) for item in range(count)],
        "documents": state.documents.get_many(NAMES),
        "profiles": [(fields, rows.tobytes()) for fields, rows in state.profiles.get_many(NAMES)],
    }


@pytest.mark.parametrize("preset", ["shop", "people"])
@settings(max_examples=150)
@given(logs, st.lists(st.tuples(st.integers(0, 40), st.booleans()), max_size=6))
def test_batches_and_restarts_change_nothing(preset, records, stops):
    whole, store = State(Settings(preset=preset), MemoryStateStore()), MemoryStateStore()
    apply(whole, records, len(records))
    state = State(whole.settings, store)
    for end, restart in sorted(stops):
        apply(state, records, min(end, len(records)))
        if restart:
            state.profiles.flush(state.position)
            state.documents.flush(state.position)
            saved, state = state.save(), State(whole.settings, store)
            state.load(saved)
    apply(state, records, len(records))
    assert summary(state) == summary(whole)


@settings(max_examples=150)
@given(st.lists(events, max_size=40), st.integers(0, 40))
def test_a_worker_behind_the_shared_profiles_counts_each_event_once(records, ahead_by):
    store = MemoryStateStore()
    ahead, behind, alone = State(Settings(), store), State(Settings(), store), State(Settings(), MemoryStateStore())
    apply(ahead, records, min(ahead_by, len(records)))
    ahead.profiles.flush(ahead.position)
    for state in (behind, alone):
        apply(state, records, len(records))
    assert summary(behind) == summary(alone)


@given(st.lists(st.builds(Event, st.just(""), st.just("rate"), names, names, times, st.just(1e9), st.integers(1, 5))))
def test_an_item_holds_each_users_latest_rating(ratings):
    state = State(Settings(), MemoryStateStore())
    for end in range(len(ratings) + 1):
        apply(state, ratings, end)
    latest = {(event.user, event.item): event.value for event in sorted(ratings, key=lambda event: event.time)}
    for item, number in state.catalog.ids.codes.items():
        standing = [value for (_, rated), value in latest.items() if rated == item]
        assert state.counters.tallies[number, [RATINGS, RATING_SUM]].tolist() == [len(standing), sum(standing)]


def test_the_boards_hold_the_true_leaders():
    random, state = np.random.default_rng(0), State(Settings(), MemoryStateStore())
    pairs = zip(random.zipf(1.2, 20_000) % 3000, random.uniform(0, 1e6, 20_000), strict=True)
    apply(state, [Event("", "view", str(n), str(item), time, 1e9) for n, (item, time) in enumerate(pairs)], 20_000)
    for scale, board in enumerate(state.counters.boards):
        counts = state.counters.log_counts[:, scale]
        assert np.allclose(np.sort(counts[board]), np.sort(counts)[-len(board) :], rtol=1e-12)
        assert (np.diff(counts[board[state.counters.board_order[scale]]]) <= 0).all()

    saved, restored = state.save(), State(Settings(), MemoryStateStore())
    del saved["counters.board_order"]
    restored.load(saved)
    assert (restored.counters.board_order == state.counters.board_order).all()


@pytest.mark.parametrize(
    ("ratings", "top"), [([1], 5), ([4, 5] * 50 + [50], 5), ([3, 9, 10], 10), ([0, 1] * 20, 1), ([80, 40], 100)]
)
def test_the_rating_scale_is_read_from_the_ratings(ratings, top):
    state = State(Settings(), MemoryStateStore())
    apply(state, [Event("", "rate", str(n), "a", 0, 0, value) for n, value in enumerate(ratings)], len(ratings))
    assert state.top_rating == top
