"""A source's posts over HTTP and Thrift. tests/backends has the same listing from HBase."""

import pytest

from tests.news.test_thrift import client, key, port, transport  # noqa: F401

ROUTE = "/v1/sources/a%2Fb/posts"


@pytest.fixture(autouse=True)
def _posts(api):
    dated = [{"id": f"p{day}", "source": "a/b", "title": "T", "published": f"2026-01-0{day}"} for day in (1, 3, 2)]
    others = [{"id": "undated", "source": "a/b"}, {"id": "other", "source": "a"}]
    assert api.post("/v1/items", json=[*dated, *others, {"id": "off", "source": "a/b", "available": False}]).is_success


def test_both_protocols_page_through_a_source_newest_first(api, client, key):  # noqa: F811
    first = api.get(ROUTE, params={"count": 2}).json()
    blank = dict.fromkeys(("url", "author", "text"))
    assert first["items"][0] == {"id": "p3", "published": "2026-01-03T00:00:00Z", "title": "T", **blank}
    second = client.source_posts(key, "a/b", 2, first["cursor"])
    assert ([post.id for post in second.items], second.cursor) == (["p1", "undated"], None)
    assert api.get("/v1/sources/none/posts").json() == {"items": [], "cursor": None, "read_from": "catalog"}


def test_a_bad_request_is_refused(api, bearer, refusal):
    for cursor in ("x", "1_", f"{2**63}_a"):
        assert "cursor" in refusal(api.get(ROUTE, params={"cursor": cursor}), 422)
    assert "count" in refusal(api.get(ROUTE, params={"count": 0}), 422)
    refusal(api.get(ROUTE, headers=bearer("public")), 403)
