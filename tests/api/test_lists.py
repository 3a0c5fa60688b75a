"""The offline route, and the deadline."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event as Signal
from threading import Thread, Timer, current_thread

import pytest
from msgspec.structs import replace

from nextpick.api.http import visitor_events, writing
from nextpick.api.http.overload import Threads
from nextpick.control.list_answers import stand_in
from nextpick.control.list_making import compute, upload
from nextpick.core.publishing_settings import ListSettings
from nextpick.core.records import Deletion, Edit, Event, Merge
from nextpick.core.requests import Request
from nextpick.state.blur import blurred_point

ITEMS = list("hgfedcba")


@pytest.fixture(autouse=True)
def _stocked(project):
    project.settings = replace(project.settings, lists=ListSettings(deadline="20ms"))
    subject = "user" if project.settings.preset == "people" else "item"
    project.log.append([Edit(subject, item, {"title": item.upper()}, 1.0) for item in sorted(ITEMS)])
    project.log.append([Edit("user", "ann", {}, 1.0)])
    scenarios = ("for-you", "feed")
    upload(project, {(scenario, "ann"): ITEMS for scenario in scenarios}, 1.0)


def ask(api, path="/v1/recommend/offline", **request):
    reply = api.post(path, json={"user": "ann", "count": 3} | request)
    assert reply.status_code == 200, reply.text
    return reply.json()


def ids(answer):
    return "".join(item["id"] for item in answer["items"])


def event(type, item, user="ann"):
    return Event(f"{type}-{user}-{item}", type, user, item, time.time(), time.time())


def stood_in(project, scenario="for-you"):
    answer = stand_in(project, Request(user="ann", scenario=scenario, count=3), time.time(), late=True)
    return answer and "".join(item.id for item in answer.items)


@contextmanager
def held_up(project, monkeypatch):
    """The worker is in the middle of reading the log, as during a big import. Setting the signal lets it go on."""
    reading, released, read = Signal(), Signal(), project.log.read

    def slow(after, limit):
        reading.set()
        released.wait(30)
        return read(after, limit)

    monkeypatch.setattr(project.log, "read", slow)
    thread = Thread(target=project.follower.catch_up)
    thread.start()
    reading.wait(30)
    try:
        yield released
    finally:
        released.set()
        thread.join()


def test_an_uploaded_list_is_served_in_its_order_page_by_page(api):
    sent = api.post("/v1/lists", json={"user": 7, "items": ["c", "soon", "a", "c", "b"]})
    assert sent.json() == {"accepted": 1, "unknown_items": 1, "unknown_users": 1}
    first = ask(api, user="7", count=2)
    second = ask(api, user="7", count=2, cursor=first["cursor"])
    assert (ids(first), first["fallback"], ids(second), second["cursor"]) == ("ca", False, "b", None)
    assert api.get("/v1/lists", params={"user": "7"}).json()["items"] == ["c", "soon", "a", "b"]


def test_a_stored_list_is_checked_for_eligibility_at_once(api):
    api.patch("/v1/items/h", json={"available": False})
    api.delete("/v1/items/g")
    api.post("/v1/events", json={"type": "block", "user": "ann", "item": "f"})
    assert ids(ask(api, filter="title <> 'E'")) == "dcb"


def test_a_scenarios_function_score_selects_from_a_stored_list_and_keeps_its_order(api, project, bearer):
    api.post("/v1/items", json=[{"id": item, "stock": stock} for item, stock in zip("hgfe", (1, 0, 2, 3), strict=True)])
    in_stock = {"query": {"range": {"stock": {"gt": 0}}}, "field_value_factor": {"field": "stock"}}
    api.put("/v1/scenarios/for-you", json={"function_score": in_stock}, headers=bearer("admin")).raise_for_status()
    assert sorted(ids(ask(api, "/v1/recommend", user="bob"))) == list("efh")
    assert (ids(ask(api)), stood_in(project)) == ("hfe", "hfe")


def test_a_serve_once_scenario_repeats_nothing_between_the_two_routes(api):
    served = ids(ask(api, scenario="feed")) + ids(ask(api, "/v1/recommend", scenario="feed"))
    assert sorted(served + ids(ask(api, scenario="feed"))) == sorted(ITEMS)


def test_with_no_stored_list_the_answer_is_live_and_says_so(api, refusal):
    assert api.delete("/v1/lists", params={"user": "ann"}).status_code == 204
    answer = ask(api)
    assert (len(answer["items"]), answer["fallback"]) == (3, True)
    assert answer["note"].startswith("No list is stored")
    refusal(api.get("/v1/lists", params={"user": "ann"}), 404)


def test_one_bad_list_refuses_them_all(api, refusal):
    good = {"user": "bob", "items": ["a"]}
    assert "for-you" in refusal(api.post("/v1/lists", json=[good, good | {"scenario": "for-yuo"}]), 404)
    assert "starts from items" in refusal(api.post("/v1/lists", json=[good, good | {"scenario": "similar"}]), 422)
    assert "index 1" in refusal(api.post("/v1/lists", json=[good, good]), 422)
    refusal(api.get("/v1/lists", params={"user": "bob"}), 404)


def test_a_public_key_is_held_to_the_same_terms_offline(api, bearer, browser_of, refusal):
    api.patch("/v1/items/h", json={"margin": 3})
    asked, path = {"user": "ann", "count": 1, "fields": ["title", "margin"]}, "/v1/recommend/offline"
    refusal(api.post(path, json=asked, headers=bearer("public")), 403)
    refusal(api.post(path, json=asked | {"filter": "margin > 1"}, headers=browser_of("ann")), 403)
    assert api.post(path, json=asked, headers=browser_of("ann")).json()["items"][0]["fields"] == {"title": "H"}


def test_erasure_takes_the_stored_list_and_the_export_with_it(api, refusal):
    assert len(api.get("/v1/user-data/ann").json()["lists"]) == 2
    api.delete("/v1/users/ann")
    refusal(api.get("/v1/user-data/ann"), 404)
    assert ask(api)["note"].startswith("No list is stored")


def test_a_request_that_misses_its_deadline_gets_the_stored_list_and_says_so(api, project, monkeypatch):
    with held_up(project, monkeypatch):
        project.log.append([event("block", "h")])
        late, offline = ask(api, "/v1/recommend"), ask(api)
    assert (ids(late), late["fallback"], ids(offline), offline["fallback"]) == ("gfe", True, "gfe", False)
    assert "missed its deadline" in late["note"]
    assert "deadline" not in (ask(api, "/v1/recommend")["note"] or "")


def test_with_no_stored_list_a_late_request_waits_and_reads_its_writes(api, project, monkeypatch):
    with held_up(project, monkeypatch) as released:
        project.log.append([event("block", item, "bob") for item in ITEMS[1:]])
        Timer(0.2, released.set).start()
        assert ids(ask(api, "/v1/recommend", user="bob")) == "h"


def test_a_late_serve_once_request_uses_up_only_what_it_is_given(api, project, monkeypatch):
    with held_up(project, monkeypatch):
        late = [ids(ask(api, "/v1/recommend", scenario="feed")) for _ in range(2)]
    assert late == ["hgf", "edc"]
    assert sorted(ids(ask(api, "/v1/recommend", scenario="feed"))) == ["a", "b"]


def test_requests_behind_a_slow_one_get_stored_lists(api, project, monkeypatch):
    stood_in(project)
    recommend = project.follower.recommend
    monkeypatch.setattr(project.follower, "recommend", lambda *given: time.sleep(0.7) or recommend(*given))
    notes = [ask(api, "/v1/recommend")["note"] or "" for _ in range(2)]
    assert ["deadline" in note for note in notes] == [False, True]


def test_a_claim_is_written_off_the_event_loop(api, project, monkeypatch):
    threads, put = [], project.store.put
    monkeypatch.setattr(project.store, "put", lambda writes: threads.append(current_thread().name) or put(writes))
    ask(api, "/v1/recommend", scenario="feed")
    ask(api, scenario="feed")
    assert [name.partition("_")[0] for name in threads] == ["write", "write"]


@pytest.mark.parametrize(
    ("unapplied", "expected"),
    [
        ([event("view", "h", "bob")], "hgf"),
        ([event("dislike", "g")], "hfe"),
        ([Edit("item", "h", {"available": False}, 2.0, partial=True), Deletion("item", "f", 2.0)], "ged"),
        ([event("block", item) for item in "hgfedc"], None),
        ([Edit("user", "ann", {"disabled": True}, 2.0)], None),
        ([Merge("guest", "ann", 2.0)], None),
        ([Deletion("user", "ann", 2.0)], None),
    ],
)
def test_a_stand_in_heeds_records_that_the_worker_has_not_applied(project, unapplied, expected):
    project.log.append(unapplied)
    assert stood_in(project) == expected


def test_an_unapplied_block_bars_the_variants_too(project):
    project.log.append([Edit("item", item, {"group": "shirt"}, 2.0) for item in "ha"])
    project.follower.catch_up()
    project.log.append([event("block", "a")])
    assert stood_in(project) == "gfe"


@pytest.mark.parametrize("preset", ["people"])
def test_among_people_an_unapplied_block_or_erasure_by_the_other_side_holds(project):
    project.log.append([event("block", "ann", user="h")])
    project.log.erase("g", 2.0, also_item=True)
    assert stood_in(project) == "fed"


def test_visitors_who_wait_for_a_catch_up_hold_up_no_fallback_or_write(api, project, browser_of, monkeypatch):
    ann, viewed, waiting = browser_of("ann"), {"type": "view", "user": "ann", "item": "a"}, Signal()
    check = visitor_events.visitor_events
    monkeypatch.setattr(visitor_events, "visitor_events", lambda *given: waiting.set() or check(*given))
    monkeypatch.setattr(writing, "_writers", Threads("write", 2))
    with ThreadPoolExecutor() as pool, held_up(project, monkeypatch) as released:
        visits = [pool.submit(api.post, "/v1/events", json=viewed, headers=ann) for _ in range(2)]
        waiting.wait(30)
        assert "missed its deadline" in ask(api, "/v1/recommend")["note"]
        assert api.post("/v1/events", json=viewed).json()["accepted"] == 1
        assert not any(visit.done() for visit in visits)
        released.set()
    assert [visit.result().json()["accepted"] for visit in visits] == [1, 1]


@pytest.mark.parametrize("preset", ["people"])
def test_a_computed_list_cannot_tell_two_places_in_a_cell_apart(api, project):
    lat, lon = blurred_point(31.2, 121.5)

    def offered(shift):
        ann = {"id": "ann", "location": {"lat": lat + 10 / 111.195, "lon": lon}, "max_distance": 10.1}
        api.post("/v1/users", json=[ann, {"id": "bob", "location": {"lat": lat + shift, "lon": lon}}])
        (computed,) = compute(project, ["ann"], "match", 5, time.time())
        return [item.id for item in computed.items], ids(ask(api, "/v1/recommend", scenario="match"))

    (near, exactly_near), (far, exactly_far) = offered(0.003), offered(-0.003)
    assert (exactly_near, exactly_far) == ("bob", "")
    assert near == far
