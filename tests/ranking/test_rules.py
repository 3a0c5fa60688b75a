from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from nextpick.core.requests import Request
from nextpick.core.times import format_time
from nextpick.ranking.rules import capping
from nextpick.ranking.scenario import Scenario
from nextpick.state import served
from tests.world import DAY, NOW, share_of


def ruled(*rules, **settings):
    return {"rules": list(rules), **settings}


def test_pins_take_their_positions_between_their_dates(media):
    scenario = ruled(
        {"rule": "pin", "item": "western24", "position": 3, "end": format_time(NOW + DAY)},
        {"rule": "pin", "item": "musical24", "position": 1, "start": format_time(NOW - DAY)},
    )
    items = media.ask("fan0", scenario).items
    assert (items[0].id, items[2].id, items[2].reason) == ("musical24", "western24", "Featured")
    media.now += DAY
    assert "western24" not in media.ids("fan0", scenario)


def test_a_pin_obeys_eligibility_and_counts_across_pages(media):
    scenario = ruled({"rule": "pin", "item": "western24", "position": 12})
    first = media.ask("fan0", scenario)
    assert "western24" not in [item.id for item in first.items]
    assert media.ids("fan0", scenario, cursor=first.cursor)[1] == "western24"
    media.change("western24", available=False)
    assert "western24" not in media.ids("fan0", scenario, count=100)


def test_promotion_brings_in_items_that_no_source_named(media):
    scenario = ruled({"rule": "promote", "filter": "price = 24", "factor": 1e6}, sources=["trending"])
    assert {id[-2:] for id in media.ids(scenario=scenario, count=4)} == {"24"}


def test_an_exclusion_beats_a_pin(media):
    scenario = ruled({"rule": "pin", "item": "horror0"}, {"rule": "exclude", "items": ["horror0"]})
    assert "horror0" not in media.ids("ann", scenario, count=100)


@pytest.mark.parametrize("field", ["category", "price"])
def test_a_cap_holds_and_counts_pins(media, field):
    scenario = ruled({"rule": "cap", "field": field, "limit": 2}, {"rule": "pin", "item": "horror24"})
    items = media.ask("fan0", scenario, count=8, fields=[field]).items
    assert len(items) == 8
    assert max(Counter(item.fields[field] for item in items).values()) <= 2


def test_a_cap_gives_the_same_page_where_a_field_has_very_many_values(media, monkeypatch):
    scenario = ruled({"rule": "cap", "field": "category", "limit": 2})
    usual = media.ids("fan0", scenario)
    monkeypatch.setattr(capping, "_MOST_CODES", -1)
    assert media.ids("fan0", scenario) == usual != media.ids("fan0", ruled())


def test_a_cap_looks_past_a_dominant_value(shop):
    shop.add(*({"id": f"i{n}", "brand": "big" if n < 2000 else f"small{n}"} for n in range(2008)))
    shop.do("bob", "view", *(f"i{n}" for n in range(2000)))
    assert len(shop.ids(scenario=ruled({"rule": "cap", "field": "brand", "limit": 2}, sources=["popular"]))) == 10


def test_a_cap_leaves_a_page_short_unless_told_to_fill(media):
    cap = {"rule": "cap", "field": "category", "limit": 1}
    assert len(media.ids("fan0", ruled(cap))) == 4
    assert len(media.ids("fan0", ruled(cap | {"fill": True}))) == 10


def test_diversity_mixes_a_list(media):
    assert share_of("horror", media.ids("fan0", {})) > 0.8
    assert share_of("horror", media.ids("fan0", ruled({"rule": "diversify", "strength": 0.9}), count=4)) == 0.25


def test_what_is_ignored_rotates_out_and_comes_back(media):
    scenario = ruled(
        {"rule": "rotate", "after": 2, "factor": 0.01, "rest": "1d"}, basis="everyone", sources=["popular"]
    )
    first = media.ids("ann", scenario)
    assert media.ids("ann", scenario) == first
    media.do("ann", "view", first[3])
    assert set(media.ids("ann", scenario)) & set(first) == {first[3]}
    media.now += 2 * DAY
    assert set(media.ids("ann", scenario)) == set(first)


def test_serve_once_holds_across_workers_at_once(media):
    workers, scenario = [media.worker() for _ in range(4)], Scenario(serve_once=True)
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda n: workers[n % 4].recommend(Request(user="ann", count=5), NOW, scenario), range(24))
    ids = [item.id for answer in answers for item in answer.items]
    assert len(ids) == len(set(ids)) == 100


def test_serve_once_holds_when_its_memory_is_full(media, monkeypatch):
    monkeypatch.setattr(served, "MOST_SERVED", 15)
    ids = [id for _ in range(12) for id in media.ids("ann", {"serve_once": True})]
    assert 15 < len(ids) == len(set(ids))


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"sources": ["neighbors"]}, 'Did you mean "neighbours"'),
        ({"filtre": "x"}, "filtre"),
        (ruled({"rule": "cap", "field": "brand", "limit": 0}), r"rules\[0\].limit"),
        (ruled({"rule": "pin", "item": "a", "start": "soon"}), "not a time"),
        (ruled({"rule": "promote"}), "needs"),
    ],
)
def test_a_bad_scenario_is_refused(document, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        msgspec.convert(document, Scenario)


def stocked(shop, size=120):
    """Lower numbers are more popular, and the last twenty have no events."""
    shop.add(*({"id": f"i{n}", "category": f"c{n % 12}", "brand": f"b{n // 20}", "price": n + 1} for n in range(size)))
    for user in range(10):
        shop.do(f"u{user}", "view", *(f"i{n}" for n in range(100 - 10 * user)))


def test_a_promotion_raises_an_item_that_has_no_score(shop):
    stocked(shop)
    scenario = ruled({"rule": "promote", "items": ["i119"], "factor": 1e6}, sources=["popular"])
    assert shop.ids(scenario=scenario)[0] == "i119"


def test_a_null_score_stays_last_under_a_rule(shop):
    shop.add({"id": "dear", "price": 9}, {"id": "cheap", "price": 1}, "unpriced")
    rules = ({"rule": "promote", "items": ["dear"], "factor": factor} for factor in (2, 10))
    assert shop.ids(scenario=ruled(*rules, scan=True, score="-price")) == ["dear", "cheap", "unpriced"]


def test_an_ignored_product_does_not_come_back_in_another_size(shop):
    shop.add(*({"id": f"shirt{n}", "group": "shirt", "price": 9} for n in range(3)), {"id": "mug", "price": 5})
    scenario = ruled({"rule": "rotate", "after": 1, "factor": 0.1}, scan=True, score="price")
    assert [shop.ids("ann", scenario, count=1) for _ in range(2)] == [["shirt0"], ["mug"]]
