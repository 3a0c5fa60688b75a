import pytest


@pytest.fixture
def shop(api):
    api.post("/v1/items", json=[{"id": id, "title": id.title(), "margin": 0.3} for id in ("apple", "pear", "plum")])
    bought = {"apple": 9, "pear": 5, "plum": 2}
    events = [{"type": "purchase", "user": f"u{n}", "item": id} for id, count in bought.items() for n in range(count)]
    api.post("/v1/events", json=events)
    return api


def ids(reply):
    return [item["id"] for item in reply.json()["items"]]


def test_a_request_with_no_body_gets_items_with_reasons(shop):
    answer = shop.post("/v1/recommend").json()
    assert {"id", "items", "cursor", "fallback"} <= answer.keys()
    assert [bool(item["reason"]) for item in answer["items"]] == [True] * 3


def test_an_unavailable_or_deleted_item_is_gone_from_the_next_answer(shop):
    assert ids(shop.post("/v1/recommend", json={"scenario": "popular"})) == ["apple", "pear", "plum"]
    shop.patch("/v1/items", json=[{"id": "apple", "available": False}])
    shop.delete("/v1/items/pear")
    shop.post("/v1/events", json={"type": "purchase", "user": "ann", "item": "pear"})
    assert ids(shop.post("/v1/recommend", json={"scenario": "popular"})) == ["plum"]


def test_a_public_key_gets_only_the_public_fields(shop, bearer):
    asked = {"scenario": "popular", "fields": ["title", "margin"]}
    assert shop.post("/v1/recommend", json=asked).json()["items"][0]["fields"] == {"title": "Apple", "margin": 0.3}
    public = shop.post("/v1/recommend", json=asked, headers=bearer("public"))
    assert public.json()["items"][0]["fields"] == {"title": "Apple"}


def test_a_public_key_cannot_send_a_clock_or_an_expression(api, bearer, refusal):
    for name, value in {"now": 0, "filter": "", "score": "margin", "function_score": {}, "explain": True}.items():
        assert name in refusal(api.post("/v1/recommend", json={name: value}, headers=bearer("public")), 403)


def test_a_bad_request_names_its_cause(shop, refusal):
    assert "popular" in refusal(shop.post("/v1/recommend", json={"scenario": "populer"}), 404)
    assert "count" in refusal(shop.post("/v1/recommend", json={"count": 0}), 422)
    assert "margn" in refusal(shop.post("/v1/recommend", json={"filter": "margn > 1"}), 422)


def test_a_public_key_may_exclude_a_thousand_items(shop, bearer, refusal):
    asked, public = {"scenario": "popular", "exclude": ["apple"] * 1000}, bearer("public")
    assert ids(shop.post("/v1/recommend", json=asked, headers=public)) == ["pear", "plum"]
    assert "1,000" in refusal(shop.post("/v1/recommend", json={"exclude": ["apple"] * 1001}, headers=public), 413)
