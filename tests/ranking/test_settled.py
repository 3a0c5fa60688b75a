"""The short way through a stored list gives what the long way gives, or stands aside."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.core.records import Batch, Declaration, Deletion, Edit, Event
from nextpick.core.requests import Request
from nextpick.core.settings import Settings
from nextpick.engine.engine import Engine
from nextpick.ranking.answer import answer
from nextpick.ranking.rules.cap import Cap
from nextpick.ranking.rules.exclude import Exclude
from nextpick.ranking.scenario import Scenario, in_given_order
from nextpick.storage.memory import MemoryStateStore

IDS = [f"i{number}" for number in range(14)]
ids = st.sampled_from(IDS)
types = st.sampled_from(["view", "purchase", "purchase", "block", "impression", "like"])
events = st.builds(Event, st.just(""), types, st.just("ann"), ids, st.integers(0, 9000).map(float), st.just(1e4))
scenarios = st.builds(
    Scenario,
    repeats=st.sampled_from([None, "never", "allow"]),
    returns_after=st.sampled_from([None, "1h"]),
    filter=st.sampled_from([None, "price > 3"]),
    subscribed=st.booleans(),
    rules=st.sampled_from([(), (Exclude(items=("i5", "i6")),)]),
)
edits = st.sampled_from(
    [
        Edit("user", "ann", {"subscriptions": ["paper"]}, 0.0),
        *(Edit("item", id, {"source": "paper"}, 0.0, partial=True) for id in IDS[:3]),
        Deletion("item", "i8", 0.0),
    ]
)
lists = st.permutations([*IDS, "i1", "i2"])


def engine_after(*records):
    engine = Engine(Settings(), MemoryStateStore())
    stock = [Edit("item", id, {"price": price, "available": price != 7}, 0.0) for price, id in enumerate(IDS)]
    records = [Declaration("item", {"price": "number"}), *stock, *records]
    engine.apply(Batch(list(range(1, len(records) + 1)), records))
    return engine


@settings(max_examples=150)
@given(st.lists(events | edits, max_size=16), scenarios, lists, st.integers(1, 5), st.lists(ids, max_size=2))
def test_each_page_is_that_of_the_long_way(history, scenario, stored, count, exclude):
    engine, scenario, cursor = engine_after(*history), in_given_order(scenario), None
    for _ in range(2):
        request = Request(user="ann", count=count, exclude=tuple(exclude), cursor=cursor)
        long = answer(engine.recommend(request, 1e4, scenario, stored), request, "")
        short = engine.settled(request, 1e4, scenario, stored, "")
        if not long.items:
            assert short is None
            return
        assert [(item.id, item.reason) for item in short.items] == [(item.id, item.reason) for item in long.items]
        assert [item.score for item in short.items] == pytest.approx([item.score for item in long.items])
        assert (short.cursor, short.fallback, short.note) == (long.cursor, long.fallback, long.note)
        cursor = long.cursor


@pytest.mark.parametrize(
    ("records", "scenario", "asked"),
    [
        ([Event("", "dislike", "ann", "i0", 1.0, 1.0)], {}, {}),
        ([Edit("item", id, {"group": "shirt"}, 0.0, partial=True) for id in IDS[:2]], {}, {}),
        ([Edit("user", "ann", {"disabled": True}, 0.0)], {}, {}),
        ([], {"rules": (Cap(field="price", limit=1),)}, {}),
        ([], {"serve_once": True}, {}),
        ([], {}, {"explain": True}),
        ([], {}, {"score": "price"}),
    ],
)
def test_it_stands_aside_where_more_than_eligibility_has_a_say(records, scenario, asked):
    request, scenario = Request(user="ann", **asked), in_given_order(Scenario(**scenario))
    assert engine_after(*records).settled(request, 2.0, scenario, IDS, "") is None
