"""A gate that one request hands to the next carries nothing over."""

from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.core.records import Batch, Deletion, Edit, Event
from nextpick.core.requests import Request
from nextpick.ranking.rules.exclude import Exclude
from nextpick.ranking.scenario import Scenario
from tests.ranking.test_settled import IDS, engine_after, ids

users = st.sampled_from(["ann", "bob"])
types = st.sampled_from(["view", "purchase", "block", "dislike"])
item_fields = st.sampled_from([{"available": True}, {"available": False}, {"group": "shirt"}, {"source": "paper"}])
user_fields = st.sampled_from([{"disabled": True}, {"disabled": False}, {"subscriptions": ["paper"]}])
records = st.one_of(
    st.builds(Event, st.just(""), types, users, ids | st.just("new"), st.just(1.0), st.just(1.0)),
    st.builds(Edit, st.just("item"), ids, item_fields, st.just(1.0), st.just(True)),
    st.builds(Edit, st.just("user"), users, user_fields, st.just(1.0)),
    st.builds(Deletion, st.just("item"), ids, st.just(1.0)),
)
scenarios = st.builds(
    Scenario,
    repeats=st.sampled_from([None, "never", "allow"]),
    subscribed=st.booleans(),
    filter=st.sampled_from([None, "price > 9"]),
    rules=st.sampled_from([(), (Exclude(items=("i5", "i6")),)]),
)
requests = st.builds(Request, user=users, count=st.just(2), exclude=st.lists(ids, max_size=2).map(tuple))


@settings(max_examples=150)
@given(st.lists(st.tuples(st.lists(records, max_size=3), requests, scenarios), max_size=6))
def test_each_request_finds_the_gate_that_it_would_have_made(steps):
    reusing, fresh = engine_after(), engine_after()
    for news, request, scenario in steps:
        for engine in (reusing, fresh):
            first = engine.state.position + 1
            engine.apply(Batch(list(range(first, first + len(news))), news))
        own, wanted = (engine.recommend(request, 2.0, scenario).eligibility for engine in (reusing, fresh))
        assert own.gate.tolist() == wanted.gate.tolist()
        own.release()


def test_a_gate_is_used_again_only_once_it_is_released():
    engine = engine_after()
    first, second = (engine.recommend(Request(exclude=(id,)), 2.0).eligibility for id in IDS[:2])
    assert (first.gate[:2].tolist(), (gate := second.gate)[:2].tolist()) == ([False, True], [True, False])
    second.release()
    assert engine.recommend(Request(), 2.0).eligibility.gate is gate
