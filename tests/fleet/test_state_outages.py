import time

import pytest

from nextpick.cli.wiring import project_in
from nextpick.core.errors import Unavailable
from nextpick.core.records import Edit, Event
from nextpick.core.requests import Request
from nextpick.search.request import Search
from tests.cli.generated import add_films

NOW = time.time()


@pytest.fixture
def redis(server_kind):
    with server_kind("redis")() as server:
        yield server


@pytest.fixture
def films(machine, redis, preset):
    with project_in(machine("one", preset, state=redis.url)) as project:
        add_films(project, viewers=30)
        block(project, "horror-1")
        project.follower.checkpoint()
        yield project


def block(project, item):
    project.log.append([Event(f"block-{item}", "block", "ann", item, NOW, NOW)])


def offered(project, **asked):
    return project.recommend(Request(user="ann", count=100, **asked), NOW)


def test_without_redis_a_list_says_so_and_keeps_blocks_filters_and_edits(films, redis):
    redis.kill()
    block(films, "horror-2")
    films.log.append([Edit("item", "horror-3", {"available": False}, NOW, partial=True)])
    reply = offered(films, filter="'horror' IN category", fields=("title",))
    assert (reply.fallback, "state store is down" in reply.note) == (True, True)
    assert {item.fields["title"] for item in reply.items} == {
        f"horror no. {n}" for n in range(30) if n not in (1, 2, 3)
    }
    redis.start()
    assert "state store" not in (offered(films).note or "")


def test_without_redis_a_search_says_so_and_hides_only_what_is_blocked_or_changed(films, redis):
    asked = Search(q="horror", user="ann", count=100)
    films.search(asked, asked.request(), NOW)
    redis.kill()
    block(films, "horror-2")
    films.log.append([Event("seen", "view", "ann", "horror-4", NOW, NOW)])
    films.log.append([Edit("item", "horror-3", {"available": False}, NOW, partial=True)])
    found = films.search(asked, asked.request(), NOW)
    assert (found.fallback, "state store is down" in found.note) == (True, True)
    assert {hit.id for hit in found.items} == {f"horror-{n}" for n in range(30) if n not in (1, 2, 3)}


def test_without_redis_a_search_for_nobody_is_whole_until_the_log_moves_on(films, redis):
    def found(user=None):
        asked = Search(q="horror", user=user, count=100)
        return films.search(asked, asked.request(), NOW)

    usual = found()
    redis.kill()
    assert (found(), bool(usual.fallback), len(usual.items)) == (usual, False, 30)
    assert "state store is down" in found("ann").note
    block(films, "horror-2")
    assert (found().fallback, "state store is down" in found().note) == (True, True)


def test_without_redis_a_filter_still_sees_the_users_fields(films, redis):
    from nextpick.core.intake import edit_records

    films.log.append(edit_records("user", [{"id": "ann", "taste": "comedy"}], {}, NOW))
    films.follower.checkpoint()
    redis.kill()
    assert {item.id.split("-")[0] for item in offered(films, filter="user.taste IN category").items} == {"comedy"}


@pytest.mark.parametrize(("preset", "scenario"), [("news", "feed"), ("people", "match")])
def test_without_redis_a_promise_that_could_break_is_refused(films, redis, scenario):
    redis.kill()
    with pytest.raises(Unavailable):
        offered(films, scenario=scenario)


@pytest.mark.parametrize("loss", ["everything", "the latest writes"])
def test_what_redis_loses_is_noticed_and_rebuilt(films, redis, loss):
    from redis import Redis

    with Redis.from_url(redis.url) as client:
        earlier = {key: client.dump(key) for key in client.scan_iter()} if loss != "everything" else {}
        block(films, "horror-2")
        films.follower.checkpoint()
        client.flushall()
        for key, value in earlier.items():
            client.restore(key, 0, value)
    with pytest.raises(Unavailable, match="lost data"):
        offered(films)
    assert {f"horror-{n}" for n in range(30)} - {item.id for item in offered(films).items} == {"horror-1", "horror-2"}
