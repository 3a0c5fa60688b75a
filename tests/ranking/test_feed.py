import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.ranking.prose import TOPICS, article, post
from tests.world import DAY, HOUR, NOW, World


@pytest.fixture
def news(tmp_path):
    return World(tmp_path, "news")


@pytest.fixture
def stocked(news):
    news.add(*(post(topic, number, source=f"s{number % 8}") for number in range(40) for topic in TOPICS))
    return news


def topics(ids):
    return Counter(id.split("-")[0] for id in ids)


def drain(world, user, **request):
    served = []
    while page := world.ids(user, "feed", **request):
        served += page
    return served


def test_each_post_is_served_once_and_serving_is_not_reading(stocked):
    served = drain(stocked, "ann", count=25)
    assert len(served) == len(set(served)) == 120
    assert stocked.log.census().events == 0
    assert len(stocked.ids("ann", count=120)) == 120
    stocked.add(post("space", 99))
    assert stocked.ids("ann", "feed") == ["space-99"]


def test_only_subscribed_sources_are_served(stocked):
    stocked.describe("user", [{"id": "ann", "subscriptions": ["s1", "gone"]}, {"id": "bob", "subscriptions": []}])
    stocked.add(post("space", 99, source=None))
    assert "subscribe" in stocked.why("space-0", "ann", "feed").why
    assert {int(id.split("-")[1]) % 8 for id in drain(stocked, "ann")} == {1}
    assert len(drain(stocked, "bob", count=50)) == 121


def test_fresh_comes_first_among_equals_whatever_the_order_of_arrival(news):
    ages = random.Random(0).sample(range(400), 400)
    news.add(*(post("space", age, source=None, published=NOW - age * HOUR) for age in ages))
    assert news.ids("ann", "feed") == [f"space-{age}" for age in range(10)]


def test_a_busy_source_is_capped_but_no_page_is_short(news):
    news.add(*(post("food", n, source=f"quiet{n % 2}", published=NOW - DAY) for n in range(8)))
    news.add(*(post("space", n, source="busy", published=NOW - n) for n in range(300)))
    assert topics(news.ids("ann", "feed", count=9)) == {"space": 3, "food": 6}
    assert topics(news.ids("ann", "feed", count=9)) == {"space": 7, "food": 2}


@pytest.mark.parametrize("reposts", [3, 8])
@pytest.mark.parametrize("lag", [0.5, -100])
def test_a_source_whose_newest_posts_are_reposts_still_gets_its_share(news, reposts, lag):
    busy = [post("space", n, source="a", published=NOW - 200 - n) for n in range(30)]
    news.add(*(post("food", n, source="b", published=NOW - 9 * DAY) for n in range(10)), *busy)
    copies = [one | {"id": f"copy-{one['id']}", "source": "b", "published": one["published"] - lag} for one in busy]
    news.add(*copies[:reposts])
    page = news.ask("ann", "feed", count=6, fields=["source"]).items
    assert Counter(item.fields["source"] for item in page) == {"a": 3, "b": 3}


def test_a_reader_starts_from_their_own_words_and_moves_on(stocked):
    stocked.describe("user", [{"id": "ann", "writing": article("food", 1000)}])
    assert topics(stocked.ids("ann", "feed")) == {"food": 10}
    for number in range(8):
        stocked.do("ann", "view", f"space-{number}", time=NOW - 100 + number)
    assert topics(stocked.ids("ann", "feed"))["space"] >= 8


def test_old_interests_fade(stocked):
    for number in range(20):
        stocked.do("ann", "view", f"food-{number}", time=NOW - 200 * DAY + number)
    stocked.do("ann", "view", "space-0", "space-1")
    assert topics(stocked.ids("ann", "feed"))["space"] >= 8


def test_a_dislike_moves_the_next_page(stocked):
    for user in ("ann", "bob"):
        stocked.do(user, "view", "food-0", "space-0")
    stocked.do("ann", "dislike", "food-1", "food-2")
    stocked.do("bob", "dislike", "space-1", "space-2")
    assert topics(stocked.ids("ann", "feed"))["food"] == topics(stocked.ids("bob", "feed"))["space"] == 0


def test_a_favourite_taken_back_counts_for_nothing(stocked):
    stocked.do("ann", "view", "space-0", time=NOW - 3)
    stocked.do("ann", "favorite", "food-0", time=NOW - 2)
    assert topics(stocked.ids("ann"))["food"] >= 8
    stocked.do("ann", "unfavorite", "food-0", time=NOW - 1)
    assert topics(stocked.ids("ann"))["space"] >= 8


def test_a_disabled_reader_gets_nothing_until_enabled(stocked):
    stocked.describe("user", [{"id": "ann", "disabled": True}])
    for scenario in ("feed", "for-you", "latest"):
        answer = stocked.ask("ann", scenario)
        assert (answer.items, answer.note) == ([], "The user is disabled, so there is nothing to offer.")
    stocked.describe("user", [{"id": "ann", "disabled": False}])
    assert len(stocked.ids("ann", "feed")) == 10


@pytest.mark.parametrize("fate", ["kept", "edited", "deleted", "checkpointed"])
def test_a_story_is_not_served_again_as_a_repost(news, fate):
    news.add(original := post("space", 0))
    assert news.ids("ann", "feed") == ["space-0"]
    news.add(original | {"id": "early", "title": "Another headline", "source": "other"})
    if fate == "edited":
        news.add(original | {"text": "Withdrawn."})
    elif fate == "deleted":
        news.delete("space-0")
    elif fate == "checkpointed":
        news.follower.checkpoint()
        news.follower = news.worker()
    news.add(original | {"id": "late", "text": original["text"][:500], "source": "third"})
    assert news.ids("ann", "feed") == []
    assert len({"space-0", "early", "late"}.intersection(drain(news, "bob"))) == 1


def test_a_story_that_was_read_is_not_served_as_a_repost(news):
    news.add(original := post("space", 0))
    news.do("ann", "view", "space-0")
    news.add(original | {"id": "repost"})
    assert news.ids("ann", "feed") == []


def test_workers_at_once_share_out_the_stories(stocked):
    workers = [World(stocked.folder, "news") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        served = [id for ids in pool.map(lambda worker: drain(worker, "ann", count=4), workers) for id in ids]
    assert len(served) == len(set(served)) == 120


def test_a_worker_that_has_yet_to_see_a_served_repost_does_not_serve_its_original(news, monkeypatch):
    news.add(original := post("space", 0, published=NOW - DAY))
    other, read = World(news.folder, "news"), news.store.get

    def overtaken(keys):
        if keys[0].startswith("served/"):
            monkeypatch.undo()
            other.add(original | {"id": "repost", "published": NOW})
            assert other.ids("ann", "feed") == ["repost"]
        return read(keys)

    monkeypatch.setattr(news.store, "get", overtaken)
    assert news.ids("ann", "feed") == []
