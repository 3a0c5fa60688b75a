"""Too much work is refused at once, and what is refused leaves no trace."""

import asyncio
import time
from collections import Counter
from threading import Event as Signal
from threading import current_thread

import httpx
import pytest
from msgspec.structs import replace

from nextpick.api.app import create_app
from nextpick.api.http import answering, bodies, overload, writing
from nextpick.api.http.overload import Threads
from nextpick.control.list_making import upload
from nextpick.core.backend_settings import BackendSettings
from nextpick.core.errors import Unavailable
from nextpick.core.publishing_settings import ListSettings
from nextpick.core.records import Edit
from nextpick.core.requests import Answer

VIEW = {"type": "view", "user": "ann", "item": "a"}


@pytest.fixture
def serve(project, keys, bearer):
    """Runs a coroutine function with a client on the application's own loop, so that requests arrive together."""
    project.log.append([Edit("item", "a", {}, 1.0)])
    upload(project, {("for-you", "ann"): ["a"]}, 1.0)
    project.follower.catch_up()
    transport, headers = httpx.ASGITransport(create_app({project.name: project}, keys)), bearer("server")

    async def main(story):
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost", headers=headers) as client:
            await asyncio.wait_for(story(client), 120)

    return lambda story: asyncio.run(main(story))


@pytest.fixture
def stuck(monkeypatch):
    """`stuck(owner, name)` makes a method wait until the signal that it returns is set."""
    released = Signal()

    def stick(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: released.wait(60) and real(*given))
        return released

    yield stick
    released.set()


def statuses(replies):
    for reply in replies:
        if reply.status_code == 503:
            assert (reply.headers["retry-after"], "more work" in reply.json()["detail"]) == ("1", True)
    return Counter(reply.status_code for reply in replies)


async def first_few(count, requests):
    """The replies that come without waiting for the rest, and the rest."""
    pending, done = set(map(asyncio.ensure_future, requests)), set()
    while len(done) < count:
        some, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        done |= some
    return [each.result() for each in done], pending


@pytest.mark.parametrize("path", ["/v1/recommend", "/v1/recommend/offline"])
def test_a_flood_of_lists_is_cut_short_and_the_next_is_served(serve, project, monkeypatch, caplog, path):
    monkeypatch.setattr(overload, "TURN_SECONDS", 0.01)
    slow = lambda *_, **__: time.sleep(0.001) or Answer("r", [], None, False)  # noqa: E731
    monkeypatch.setattr(project.follower, "recommend", slow)

    async def story(client):
        *replies, health = await asyncio.gather(*(client.post(path) for _ in range(100)), client.get("/health"))
        assert statuses(replies) == {200: overload.LEAST_IN_A_TURN, 503: 100 - overload.LEAST_IN_A_TURN}
        assert health.status_code == (await client.post(path)).status_code == 200

    serve(story)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


@pytest.mark.parametrize(("limit", "value", "served"), [("MOST_QUEUED", 3, 5), ("QUEUE_SECONDS", 0.3, 2)])
def test_writes_behind_a_stuck_disk_are_refused_and_not_stored(
    serve, project, stuck, monkeypatch, limit, value, served
):
    monkeypatch.setattr(overload, "QUEUE_SECONDS", 60)
    monkeypatch.setattr(overload, limit, value)
    monkeypatch.setattr(writing, "_writers", Threads("write", 2))
    released = stuck(project.log, "append")

    async def story(client):
        refused, waiting = await first_few(20 - served, (client.post("/v1/events", json=VIEW) for _ in range(20)))
        assert statuses(refused) == {503: 20 - served}
        assert statuses([await client.get("/health"), await client.post("/v1/recommend")]) == {200: 2}
        released.set()
        assert statuses([*await asyncio.gather(*waiting), await client.post("/v1/events", json=VIEW)]) == {
            200: served + 1
        }

    serve(story)
    assert project.log.census().events == served + 1


def test_only_so_many_wait_for_a_catch_up(serve, project, stuck, monkeypatch):
    monkeypatch.setattr(answering, "MOST_QUEUED", 2)
    monkeypatch.setattr(project.follower, "is_ready", lambda: False)
    released = stuck(project.follower, "catch_up")

    async def story(client):
        refused, waiting = await first_few(4, (client.post("/v1/recommend") for _ in range(6)))
        released.set()
        assert (statuses(refused), statuses(await asyncio.gather(*waiting))) == ({503: 4}, {200: 2})

    serve(story)


def test_bodies_in_hand_are_bounded_and_given_back(serve, project, stuck, monkeypatch):
    monkeypatch.setattr(bodies, "MOST_HELD_BYTES", 50_000)
    released, large = stuck(project.log, "append"), [VIEW] * 500

    async def story(client):
        refused, waiting = await first_few(2, (client.post("/v1/events", json=large) for _ in range(4)))
        assert (await client.post("/v1/recommend", json={"user": "ann"})).status_code == 200
        released.set()
        assert (statuses(refused), statuses(await asyncio.gather(*waiting))) == ({503: 2}, {200: 2})
        assert statuses([await client.post("/v1/events", json=large) for _ in range(3)]) == {200: 3}

    serve(story)


@pytest.fixture
def _remote(serve, project, keys, monkeypatch):
    """The HTTP layer takes the embedded back ends for remote ones."""
    backends = BackendSettings(database="postgresql://127.0.0.1/unused")
    project.settings = replace(project.settings, backends=backends, lists=ListSettings(deadline="30s"))
    for control in (project.control, keys.database):
        monkeypatch.setattr(control, "is_shared", True)


@pytest.mark.usefixtures("_remote")
def test_remote_back_ends_are_asked_once_and_never_from_the_event_loop(serve, project, keys, monkeypatch):
    calls = []

    def spy_on(owner, name):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: calls.append((name, current_thread())) or real(*given))

    project.experiments.running()
    for owner, name in ((project.log, "read"), (project.store, "get"), (project.follower, "is_ready")):
        spy_on(owner, name)
    spy_on(project.control, "revision")
    spy_on(keys.database, "revision")

    async def story(client):
        assert (await client.post("/v1/recommend", json={"user": "ann"})).json()["items"]
        assert [name for name, _ in calls if name != "revision"] == ["read", "get"]
        assert (await client.post("/v1/recommend/offline", json={"user": "ann"})).json()["items"]
        for path in ("/health", "/v1/items/a", "/v1/lists?user=ann"):
            assert (await client.get(path)).status_code == 200
        await client.options("/v1/events", headers={"Origin": "https://shop.example"})
        assert current_thread() not in {thread for _, thread in calls}

    serve(story)


@pytest.mark.usefixtures("_remote")
def test_a_remote_log_that_hangs_gives_the_stored_list(serve, project, stuck):
    project.settings = replace(project.settings, lists=ListSettings(deadline="20ms"))
    stuck(project.log, "read")

    async def story(client):
        assert "missed its deadline" in (await client.post("/v1/recommend", json={"user": "ann", "count": 1})).text

    serve(story)


@pytest.mark.parametrize("path", ["/v1/recommend", "/v1/recommend/offline"])
def test_a_store_that_is_down_leaves_the_answer_to_the_project(serve, project, monkeypatch, path):
    def down(*_):
        raise Unavailable("The store is down.")

    monkeypatch.setattr(project.store, "get", down)
    monkeypatch.setattr(project.follower, "is_ready", lambda: False)
    monkeypatch.setattr(project.follower, "catch_up", down)
    monkeypatch.setattr(project, "answer", lambda *_: Answer("r", [], None, True, "Degraded."))

    async def story(client):
        assert "Degraded." in (await client.post(path, json={"user": "ann"})).json()["note"]

    serve(story)
