import pytest
from litestar.testing import TestClient

from nextpick.api.app import create_app


@pytest.fixture
def api(project, keys):
    """A client of the whole stack in this process, with a server key in the header that Gorse reads."""
    with TestClient(create_app({project.name: project}, keys)) as client:
        client.headers["X-API-Key"] = keys.create("default", "server", "", 1.0)
        yield client


@pytest.fixture
def gorse(api):
    """Calls a route under /api, which must answer 200, as in `gorse("POST /item", {...})`."""

    def call(route, body=None, **options):
        method, path = route.split(" ", 1)
        reply = api.request(method, f"/api{path}", json=body, **options)
        assert reply.status_code == 200, reply.text
        return reply.json()

    return call


@pytest.fixture
def native(api):
    """Calls a route under /v1."""

    def call(route, body=None):
        method, path = route.split(" ", 1)
        headers = {"Authorization": f"Bearer {api.headers['X-API-Key']}"}
        return api.request(method, f"/v1{path}", json=body, headers=headers).raise_for_status().json()

    return call
