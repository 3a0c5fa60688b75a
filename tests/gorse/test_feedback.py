import json
import math
import time

import pytest

from nextpick.core.times import format_time
from nextpick.evaluation.history import read_history

MONDAY, TUESDAY = "2024-01-01T09:00:00Z", "2024-01-02T09:00:00Z"


def feedback(kind="star", user="ann", item="a", **more):
    return {"FeedbackType": kind, "UserId": user, "ItemId": item, "Timestamp": MONDAY, **more}


def learned(project):
    """The type and value of each event, which training and the live profiles must agree on."""
    history = read_history(project.settings, project.log)
    with project.follower.reading() as engine:
        profiles = engine.state.profiles.get_many(history.users.texts)
    assert sorted(at for profile in profiles for at in profile.events["position"]) == sorted(history.events["position"])
    return [
        (history.types.texts[kind], None if math.isnan(value) else value)
        for kind, value in history.events[["type", "value"]].tolist()
    ]


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("star", "favorite"),
        ("read", "view"),
        ("Like", "like"),
        ("addToCart", "cart"),
        ("remove_from_cart", "impression"),
        ("not-interested", "dislike"),
        ("thumbs_down", "dislike"),
        ("unstar", "unfavorite"),
        ("start", "view"),
        ("收藏", "favorite"),
        ("取消收藏", "unfavorite"),
        ("odd:name", "view"),
    ],
)
def test_a_type_keeps_its_name_and_counts_as_what_it_says(gorse, project, name, meaning):
    assert gorse("POST /feedback", [feedback(name)]) == {"RowAffected": 1}
    assert gorse(f"GET /user/ann/feedback/{name}") == [feedback(name, Value=0, Updated=MONDAY, Comment="")]
    assert learned(project) == [(meaning, None)]


def test_a_declared_type_counts_as_itself(root, request):
    with (root / "nextpick.toml").open("a") as settings:
        settings.write("\n[events.star]\nweight = 5\n")
    request.getfixturevalue("gorse")("POST /feedback", [feedback("Star")])
    assert learned(request.getfixturevalue("project")) == [("star", None)]


def test_there_may_be_more_types_than_a_profile_has_room_for(gorse):
    gorse("POST /feedback", [feedback(f"type{number}") for number in range(300)])
    assert len(gorse("GET /feedback/ann/a")) == 300


def test_a_value_of_zero_is_no_value(gorse, project):
    gorse("POST /feedback", [feedback("rating", Value=0), feedback("buy", Value=0), feedback("rating", "bo", Value=4)])
    assert learned(project) == [("view", None), ("purchase", None), ("rate", 4)]


def test_post_adds_to_a_value_and_put_replaces_it(gorse, project):
    gorse("POST /feedback", [feedback("buy", Value=2, Timestamp=TUESDAY)])
    gorse("POST /feedback", [feedback("buy", Value=1.5, Comment="again")])
    assert gorse("GET /feedback/buy/ann/a") == feedback("buy", Value=3.5, Updated=TUESDAY, Comment="again")
    assert [len(gorse(f"GET /user/ann/feedback/buy>={least}")) for least in (3, 4)] == [1, 0]
    replacement = feedback("buy", Value=7, Timestamp=TUESDAY, Labels={"via": ["app"]})
    gorse("PUT /feedback", [replacement])
    position = project.log.last_position()
    gorse("PUT /feedback", [replacement])
    assert project.log.last_position() == position
    assert gorse("GET /feedback")["Feedback"] == [replacement | {"Updated": TUESDAY, "Comment": ""}]
    assert learned(project) == [("purchase", 7)]


def test_feedback_with_no_value_counts_once_however_often_it_is_sent(gorse, project):
    for _ in range(2):
        assert gorse("POST /feedback", [feedback()] * 2) == {"RowAffected": 2}
    assert len(learned(project)) == 1
    gorse("DELETE /feedback/ann/a")
    gorse("POST /feedback", [feedback(), feedback(Timestamp=TUESDAY)])
    assert len(learned(project)) == 2


def test_a_changed_rating_counts_once_in_the_items_mean(gorse, native):
    gorse("PUT /feedback", [feedback("rating", Value=2)])
    gorse("PUT /feedback", [feedback("rating", Value=5, Timestamp=TUESDAY)])
    assert gorse("GET /feedback/rating/ann/a")["Value"] == 5
    assert native("POST /recommend", {"scenario": "top-rated"})["items"][0]["reason"] == "Rated 5.0 by 1 person"


@pytest.mark.parametrize("saved", [False, True])
def test_deleted_feedback_leaves_the_profile_training_and_exports(gorse, project, nextpick, tmp_path, saved):
    gorse("POST /feedback", [*[feedback("dislike", Value=1)] * 2, feedback("read"), feedback(item="b")])
    if saved:
        project.follower.checkpoint()
    assert gorse("DELETE /feedback/dislike/ann/a") == {"RowAffected": 1}
    assert gorse("GET /feedback/dislike/ann/a") == {}
    assert gorse("GET /recommend/ann") == []
    assert [gorse("DELETE /feedback/ann/a")["RowAffected"] for _ in range(2)] == [1, 0]
    assert gorse("GET /recommend/ann") == ["a"]
    assert gorse("GET /item/a/feedback") == []
    assert learned(project) == [("favorite", None)]
    nextpick("export", "events", tmp_path / "events.jsonl")
    assert [json.loads(line)["item"] for line in (tmp_path / "events.jsonl").read_text().splitlines()] == ["b"]


@pytest.mark.parametrize("preset", ["people"])
def test_deleting_a_like_undoes_the_match_for_both(gorse, project):
    gorse("POST /users", [{"UserId": "ann"}, {"UserId": "bo"}])
    gorse("POST /feedback", [feedback("like", "ann", "bo"), feedback("like", "bo", "ann")])
    assert list(project.follower.matches("bo")) == ["ann"]
    gorse("DELETE /feedback/ann/bo")
    assert project.follower.matches("bo") == project.follower.matches("ann") == {}


def test_future_feedback_waits_and_feedback_with_no_time_is_dated_now(gorse, project):
    start = time.time()
    gorse("POST /feedback", [feedback("read", Timestamp=format_time(start + 600))])
    gorse("POST /feedback", [feedback(item="b", Timestamp="0001-01-01T00:00:00Z"), feedback(item="c", Timestamp=None)])
    listed = gorse("GET /user/ann/feedback")
    assert [each["ItemId"] for each in listed] == ["b", "c"]
    assert all(each["Timestamp"][:19] >= format_time(start)[:19] for each in listed)
    assert gorse("GET /recommend/ann") == ["a"]
    assert learned(project)[0] == ("impression", None)


def test_pages_hold_each_feedback_once(gorse):
    sent = [
        feedback(kind, f"u{user}", f"i{item}", Value=1) for kind in ("read", "star") for user in "123" for item in "123"
    ]
    gorse("POST /feedback", sent * 2)
    gorse("DELETE /user/u1")
    gorse("DELETE /item/i1")
    for path, kinds in (("/feedback", "read star"), ("/feedback/star/", "star")):
        found, cursor = [], ""
        while not found or cursor:
            page = gorse(f"GET {path}", params={"n": 3, "cursor": cursor})
            found, cursor = found + page["Feedback"], page["Cursor"]
        keys = [(each["FeedbackType"], each["UserId"], each["ItemId"]) for each in found]
        assert keys == [(kind, f"u{user}", f"i{item}") for user in "23" for kind in kinds.split() for item in "23"]


def test_events_sent_to_v1_show_under_their_own_type(gorse, native):
    native("POST /events", {"type": "buy", "user": "ann", "item": "a", "value": 2, "time": MONDAY})
    native("POST /events", {"type": "view", "user": "bo", "item": "b", "id": "gorse1:0:j:0:x", "text": "not JSON"})
    assert gorse("GET /item/a/feedback/") == [feedback("purchase", Value=2, Updated=MONDAY, Comment="")]
    assert gorse("GET /feedback/x/bo/b")["Comment"] == "not JSON"


@pytest.mark.parametrize(
    ("bad", "cause"),
    [({"Timestamp": "soon"}, "not a time"), ({"UserId": ""}, "UserId"), ({"Value": "3"}, "Value")],
)
def test_one_bad_feedback_refuses_the_list(api, project, bad, cause):
    reply = api.post("/api/feedback", json=[feedback(), feedback(**bad)])
    assert (reply.status_code, "index 1" in reply.text, cause in reply.text) == (422, True, True)
    assert project.log.last_position() == 0


def test_an_empty_name_in_the_path_deletes_nothing(gorse, api):
    gorse("POST /feedback", [feedback()])
    assert api.delete("/api/feedback//ann/a").status_code == 422
    assert len(gorse("GET /feedback/ann/a")) == 1
