import pytest
from litestar.testing import TestClient

from nextpick.api.app import create_app


@pytest.fixture
def bearer(keys):
    """The headers of a new key with a role."""
    return lambda role, project="default": {"Authorization": f"Bearer {keys.create(project, role, '', 1.0)}"}


@pytest.fixture
def api(project, keys, bearer):
    """A client of the whole stack in this process, with a server key."""
    with TestClient(create_app({project.name: project}, keys)) as client:
        client.headers.update(bearer("server"))
        yield client


@pytest.fixture
def refusal():
    """Checks that a reply is a problem document with a status, and gives its detail."""

    def detail(reply, status):
        assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json"), reply.text
        assert reply.json().keys() == {"type", "title", "status", "detail", "request_id"}
        assert reply.json()["status"] == status
        return reply.json()["detail"]

    return detail


@pytest.fixture
def browser_of(api, bearer):
    """The headers of a page where a user is logged in: a public key, and that user's token."""
    public, server = bearer("public"), bearer("server")

    def headers(user):
        return public | {
            "X-User-Token": api.post("/v1/user-tokens", json={"user": user}, headers=server).json()["token"]
        }

    return headers
