import pytest
from litestar.testing import TestClient

from nextpick.api.app import create_app
from nextpick.api.http.direct import direct_routes

PATHS = ["/v1/events", "/v1/recommend", "/v1/recommend/offline"]


@pytest.mark.parametrize("path", PATHS)
def test_a_direct_route_replies_as_it_does_through_litestar(project, keys, bearer, path):
    def replies(app, *callers):
        with TestClient(app) as client:
            for caller in callers:
                for body in (b"", b"{}", b"[]", b"{", b'{"explain": true}', b'{"scenario": "none"}', b" " * 5_000_000):
                    headers = caller | {"X-Request-Id": "same", "Origin": "https://shop.example"}
                    reply = client.post(path, content=body, headers=headers)
                    yield reply.status_code, dict(reply.headers), reply.json() | {"id": None}

    public = keys.create("default", "public", "", 1.0, ["https://shop.example"])
    callers = bearer("server"), {"Authorization": f"Bearer {public}"}, {}, bearer("server") | {"Host": "a b"}
    direct, routed = (create_app({project.name: project}, keys) for _ in range(2))
    routed._direct = {}
    assert sorted(direct_routes(direct)) == [("POST", each) for each in PATHS]
    expected = list(replies(routed, *callers))
    assert list(replies(direct, *callers)) == expected
    assert {status for status, *_ in expected} >= {200, 400, 401, 413, 422}
