import base64
import struct
import zlib

import pytest

from nextpick.core.errors import InvalidInput
from nextpick.ranking.paging import earlier_items
from nextpick.state import profile
from tests.world import NOW


def everywhere(world, user):
    return {id for name in world.scenarios() for id in world.ids(user, name, items=["horror1"], count=200)}


def test_an_unavailable_item_leaves_every_list_at_once(media):
    assert "horror0" in everywhere(media, "ann")
    media.change("horror0", available=False)
    assert "horror0" not in everywhere(media, "ann")
    media.change("horror0", available=True)
    assert "horror0" in everywhere(media, "ann")


def test_an_event_never_revives_a_deleted_item(media):
    media.delete("horror0")
    media.do("bob", "view", "horror0")
    media.change("horror0", price=1)
    assert "horror0" not in everywhere(media, "ann")
    assert media.follower.document("item", "horror0") is None
    media.add("horror0")
    assert "horror0" in everywhere(media, "ann")


def test_a_block_holds_in_every_scenario(media):
    media.do("ann", "block", "horror0")
    assert "horror0" not in everywhere(media, "ann")


def test_no_length_of_history_lets_a_consumed_item_back(media):
    media.do("ann", "view", "horror0", time=NOW - 9000)
    media.send([{"user": "ann", "type": "view", "item": f"x{n % 50}"} for n in range(profile.RECENT_EVENTS + 50)])
    media.follower.checkpoint()
    media.follower = media.worker()
    assert len(media.ids("ann", count=200)) == 99
    assert "horror0" not in media.ids("ann", count=200)


def test_being_shown_or_served_bars_nothing(media):
    first = media.ids("fan1", {})
    media.do("fan1", "impression", *first)
    assert set(media.ids("fan1", {})) == set(first)


def test_a_narrow_filter_finds_its_few_items(shop):
    shop.add(*({"id": f"i{n}", "price": n} for n in range(25_000)))
    shop.do("ann", "view", *(f"i{n}" for n in range(300)))
    for scenario in ("for-you", "popular", "trending", "new", "browse"):
        ids = shop.ids("ann", scenario, filter="price >= 24980", count=50)
        assert sorted(ids) == [f"i{n}" for n in range(24_980, 25_000)]


def test_filters_read_the_user_and_the_parameters(media):
    media.describe("user", [{"id": "ann", "budget": 2}])
    ids = media.ids("ann", filter="price < user.budget", params={"category": "comedy"})
    assert sorted(ids) == ["comedy0", "comedy1"]


def test_browse_returns_the_score_as_it_is(media):
    answer = media.ask(scenario="browse", score="price * 2 - 100", filter="'horror' IN category", count=2)
    assert [(item.id, item.score) for item in answer.items] == [("horror24", -52), ("horror23", -54)]


def test_a_function_score_query_narrows_the_candidates(media):
    document = {"query": {"range": {"price": {"gte": 24}}}, "field_value_factor": {"field": "price"}}
    assert {id[-2:] for id in media.ids("fan1", function_score=document)} == {"24"}


def test_live_counts_cover_their_window(shop):
    for seconds_ago in (10, 400, 20, 290):
        shop.do(f"u{seconds_ago}", "like", "a", time=NOW - seconds_ago)
    assert shop.ask(scenario="browse", score="count('like', '5m')").items[0].score == 3


def test_paging_neither_repeats_nor_skips_while_events_arrive(media):
    seen, cursor = [], None
    while not seen or cursor:
        answer = media.ask("ann", "trending", count=7, cursor=cursor)
        seen, cursor = seen + [item.id for item in answer.items], answer.cursor
        media.send(
            [{"user": f"p{len(seen)}-{n}", "type": "purchase", "item": f"musical{len(seen) % 25}"} for n in range(9)]
        )
    assert len(seen) == len(set(seen)) == 100


@pytest.mark.parametrize("cursor", ["nonsense", "AAAA", "é"])
def test_a_bad_cursor_is_refused(media, cursor):
    with pytest.raises(InvalidInput, match="cursor"):
        media.ask(cursor=cursor)


def test_a_cursor_belongs_to_its_user(media):
    with pytest.raises(InvalidInput, match="cursor"):
        media.ask("bob", cursor=media.ask("ann").cursor)


def test_a_cursor_that_is_cut_short_is_refused(media):
    for count in (3, 40):
        cursor = media.ask("ann", count=count).cursor
        for length in range(1, len(cursor) - 1):
            with pytest.raises(InvalidInput, match="cursor"):
                media.ask("ann", cursor=cursor[:length])


def test_a_compressed_cursor_is_read_however_few_items_it_holds():
    raw = b"\1" + zlib.crc32(b"owner").to_bytes(4) + zlib.compress(struct.pack("<3I", 2, 3, 4))
    assert earlier_items(base64.urlsafe_b64encode(raw).decode(), "owner", 10).tolist() == [2, 5, 9]
