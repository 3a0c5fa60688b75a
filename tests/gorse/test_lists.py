import random
import time

import pytest
from msgspec.structs import replace

from nextpick.control.apps import Terms
from nextpick.control.documents import merge_guest
from nextpick.control.gate import Gate
from nextpick.control.scenario_documents import read_scenario
from nextpick.experiments.definition import read_definition
from nextpick.state.profile import RECENT_EVENTS

ODD_CATEGORY = "it's \\' OR TRUE -- 书"


@pytest.fixture(autouse=True)
def _catalog(gorse):
    """Sixty items, in two halves that the even and the odd users like."""
    draw = random.Random(0)
    items = [
        {
            "ItemId": str(number),
            "Categories": [("even", "odd")[number % 2], *([ODD_CATEGORY] if number < 4 else [])],
            "Timestamp": f"2024-01-01T00:{number:02}:00Z",
        }
        for number in range(60)
    ]
    liked = [(user, item) for user in range(20) for item in draw.sample(range(user % 2, 60, 2), 6)]
    gorse("POST /items", items)
    gorse("POST /feedback", [{"FeedbackType": "star", "UserId": f"u{user}", "ItemId": item} for user, item in liked])


def ids(scored):
    return [each["Id"] for each in scored]


def had(gorse, user):
    return {each["ItemId"] for each in gorse(f"GET /user/{user}/feedback")}


def test_version_two_asks_for_scores(gorse):
    scored = gorse("GET /recommend/u0/", headers={"X-API-Version": "2"})
    assert ids(scored) == gorse("GET /recommend/u0") == ids(gorse("GET /collaborative-filtering/u0"))
    assert [type(each["Score"]) for each in scored] == [float] * 10


def test_nothing_with_feedback_is_offered_unless_the_scenario_allows_repeats(gorse, project):
    assert set(gorse("GET /recommend/u0?n=0")) == set(map(str, range(60))) - had(gorse, "u0")
    assert not had(gorse, "u0") & set(ids(gorse("GET /popular?n=60&user-id=u0")))
    project.scenarios.save("for-you", read_scenario({"repeats": "allow"}), time.time())
    assert len(gorse("GET /recommend/u0?n=5000")) == 60


@pytest.mark.parametrize("query", ["", "&write-back-type=read&write-back-delay=10m"])
def test_pages_by_offset_neither_repeat_nor_skip(gorse, query):
    pages = [gorse(f"GET /recommend/u0?n=10&offset={offset}{query}") for offset in range(0, 70, 10)]
    assert list(map(len, pages)) == [10, 10, 10, 10, 10, 4, 0]
    assert len({item for page in pages for item in page}) == 54


def test_one_lists_write_back_does_not_shift_the_pages_of_another(gorse):
    gorse("GET /recommend/u0/even?write-back-type=read&write-back-delay=10m")
    assert not set(gorse("GET /recommend/u0/odd")) & set(gorse("GET /recommend/u0/odd?offset=10"))


def test_write_back_bars_what_was_shown_and_teaches_nothing(gorse, project):
    shown = gorse("GET /recommend/new?write-back-type=read")
    assert [each["ItemId"] for each in gorse("GET /user/new/feedback/read")] == shown
    assert not set(shown) & set(gorse("GET /recommend/new?n=60"))
    assert {event.type for event in project.log.records_of("new").records} == {"impression"}


def test_a_delayed_write_back_acts_once_it_is_due(gorse, monkeypatch):
    shown = set(gorse("GET /recommend/new?write-back-type=read&write-back-delay=1h30m"))
    assert (had(gorse, "new"), len(gorse("GET /recommend/new?n=60"))) == (set(), 60)
    later = time.time() + 5401
    monkeypatch.setattr(time, "time", lambda: later)
    assert (had(gorse, "new"), len(gorse("GET /recommend/new?n=60"))) == (shown, 50)


@pytest.mark.parametrize("path", ["/collaborative-filtering/u0", "/popular", "/latest", "/item/0/neighbors"])
def test_every_list_keeps_to_its_category_and_drops_a_hidden_item(gorse, path):
    gorse("PATCH /item/1", {"IsHidden": True})
    assert set(ids(gorse(f"GET {path}/odd?n=60"))) == set(map(str, range(3, 60, 2)))
    assert ids(gorse(f"GET {path}", params={"category": ["odd", ODD_CATEGORY]})) == ["3"]
    assert gorse(f"GET {path}/none") == []


def test_latest_is_scored_by_time(gorse):
    assert gorse("GET /latest/?n=2&offset=1") == [{"Id": "58", "Score": 1704070680}, {"Id": "57", "Score": 1704070620}]


def test_a_named_recommender_is_the_scenario_of_that_name_or_else_the_usual_one(gorse):
    assert gorse("GET /non-personalized/most_starred") == gorse("GET /popular")
    assert ids(gorse("GET /non-personalized/new")) == ids(gorse("GET /latest"))
    assert gorse("GET /item-to-item/tags/0") == gorse("GET /item/0/neighbors")


def test_a_session_steers_the_list_and_stores_nothing(gorse, project):
    position = project.log.last_position()
    for liked, disliked in ((1, 2), (2, 1)):
        session = [{"FeedbackType": "star", "ItemId": str(liked)}, {"FeedbackType": "dislike", "ItemId": str(disliked)}]
        found = list(map(int, ids(gorse("POST /session/recommend?n=60", session))))
        assert (len(found), {1, 2} & set(found)) == (58, set())
        assert sum(item % 2 == liked % 2 for item in found[:5]) >= 4
    assert project.log.last_position() == position


def test_a_users_neighbours_share_their_likes_and_are_never_erased_people(gorse):
    found = ids(gorse("GET /user/u0/neighbors?n=20"))
    assert set(found) == {f"u{n}" for n in range(1, 20) if had(gorse, f"u{n}") & had(gorse, "u0")} != set()
    gorse(f"DELETE /user/{found[0]}")
    assert set(ids(gorse("GET /user-to-user/any/u0?n=20"))) == set(found[1:])
    assert gorse("GET /user/nobody/neighbors") == []


def test_the_header_takes_our_keys_and_tokens_with_their_permissions(api, gorse, keys):
    gate = Gate(keys.database)
    app = gate.apps.create("default", Terms(name="widget", scopes=("recommend",)), 1.0)
    token = {"X-API-Key": gate.access_token(app.key, app.secret, (), "", time.time())[0]}
    assert [each["Score"] for each in gorse("GET /item/0/neighbors/odd?n=2&offset=2", headers=token)] == [1, 0.5]
    assert not had(gorse, "u0") & set(gorse("GET /recommend/u0?n=60", headers=token))
    for path in ("/recommend/u0?write-back-type=read", "/user/u0/feedback"):
        assert api.get(f"/api{path}", headers=token).status_code == 403
    for key, status in ((keys.create("default", "public", "", 1.0), 403), ("wrong", 401), ("", 401)):
        assert api.get("/api/popular", headers={"X-API-Key": key}).status_code == status
    assert api.get("/v1/items/0").status_code == 401
    assert gorse("GET /health/ready", headers={"X-API-Key": ""})["Ready"] is True


@pytest.fixture
def token(keys):
    """It may not query."""
    gate = Gate(keys.database)
    app = gate.apps.create("default", Terms(name="widget", scopes=("recommend",)), 1.0)
    return {"X-API-Key": gate.access_token(app.key, app.secret, (), "", time.time())[0]}


def test_a_token_that_may_not_query_is_offered_nothing_with_feedback(gorse, native, token):
    # Unlike a star, this bars nothing from the native lists.
    native("POST /events", {"user": "ann", "type": "unfavorite", "item": 1})
    assert set(gorse("GET /recommend/ann?n=60", headers=token)) == set(map(str, range(60))) - {"1"}


def test_a_token_that_may_not_query_cannot_probe_a_private_category(api, gorse, token, project):
    project.settings = replace(project.settings, fields=replace(project.settings.fields, public=("title",)))
    paths = ("popular", "popular/odd", "recommend/u0?category=odd")
    assert [api.get(f"/api/{path}", headers=token).status_code for path in paths] == [200, 403, 403]
    assert gorse("GET /popular/odd")


def test_a_rate_limit_holds(api, keys):
    gate = Gate(keys.database)
    app = gate.apps.create("default", Terms(name="slow", scopes=("data",), rate=1), 1.0)
    token = {"X-API-Key": gate.access_token(app.key, app.secret, (), "", time.time())[0]}
    assert {api.get("/api/item/0", headers=token).status_code for _ in range(30)} == {200, 429}


def test_a_user_gets_their_variant_of_an_experiment_on_every_page(gorse, project):
    variants = [{"name": "control"}, {"name": "odd", "changes": {"filter": "'odd' IN category"}}]
    definition = read_definition({"name": "halves", "scenario": "for-you", "variants": variants})
    project.experiments.start(definition, time.time())
    sizes = set()
    for user in (f"new{number}" for number in range(8)):
        items = [item for offset in (0, 20, 40) for item in gorse(f"GET /recommend/{user}?n=20&offset={offset}")]
        sizes.add(len(items))
        assert len(set(items)) == (30 if "odd" in project.experiments.scenario_for(None, user).scenario.filter else 60)
    assert sizes == {30, 60}


def test_a_bad_count_is_refused_in_plain_words(api):
    assert api.get("/api/popular?n=-1").json()["detail"].endswith("a whole number from 0 up.")


@pytest.mark.parametrize("engine_is_ready", [True, False], ids=["profile", "log"])
def test_the_profile_and_the_log_leave_out_the_same(gorse, native, project, monkeypatch, engine_is_ready):
    sent = [("ann", "impression", 0), ("ann", "unfavorite", 1), ("guest", "unfavorite", 2), ("guest", "impression", 3)]
    native("POST /events", [{"user": user, "type": kind, "item": item} for user, kind, item in sent])
    merge_guest(project, "guest", "ann", time.time())
    native("POST /events", {"user": "guest", "type": "unfavorite", "item": 4})
    feedback = [("shown", 5, "2024"), ("read", 6, "2099"), ("star", 7, "2024"), ("shown", 8, "2024")]
    for name, item, year in feedback:
        row = {"FeedbackType": name, "UserId": "ann", "ItemId": item, "Timestamp": f"{year}-01-01T00:00:00Z"}
        gorse("POST /feedback", [row])
    monkeypatch.setattr(project.follower, "is_ready", lambda: engine_is_ready)

    def left_out():
        return set(range(60)) - set(map(int, gorse("GET /recommend/ann?n=60")))

    assert left_out() == {1, 2, 5, 7, 8}
    gorse("DELETE /feedback/ann/7")
    gorse("DELETE /feedback/ann/8")
    assert left_out() == {1, 2, 5}


def test_a_list_reads_the_log_only_for_new_impressions(gorse, project, monkeypatch):
    shown = gorse("GET /recommend/u0?write-back-type=read")
    monkeypatch.setattr(project.follower, "is_ready", lambda: True)
    monkeypatch.setattr(project.log, "records_of", None)
    gorse("GET /recommend/u0")
    monkeypatch.setattr(project.log, "concerning", None)
    assert len(rest := gorse("GET /recommend/u0?n=60")) == 44
    assert set(ids(gorse("GET /popular?n=60&user-id=u0"))) == set(rest) == set(rest) - set(shown)


def test_a_write_back_holds_after_the_profile_has_dropped_it(gorse, native, project):
    (shown,) = gorse("GET /recommend/new?n=1&write-back-type=read")
    native("POST /events", [{"user": "new", "type": "impression", "item": shown}] * RECENT_EVENTS)
    project.follower.checkpoint()
    assert shown not in gorse("GET /recommend/new?n=60")
