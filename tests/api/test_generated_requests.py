"""Requests generated from the OpenAPI description, and from Gorse's routes. FUZZ_EXAMPLES=200 makes a long run."""

import json
import os
import re
import socket
from urllib.parse import quote

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from nextpick.api.gorse.routes import router as gorse_router
from nextpick.connectors.gorse.wire import Feedback, Item, User, keys_of

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "4"))
# These take addresses to fetch, and a generated address could be anybody's. tests/news covers them on loopback.
FETCHING = {"POST /v1/feeds", "POST /v1/opml", "POST /v1/readers/{id}/link"}

fuzzing = settings(suppress_health_check=list(HealthCheck), phases=[Phase.generate], max_examples=EXAMPLES)


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    """A new route that fetches fails here, until it is added to FETCHING."""
    tried = []

    def refuse(*arguments, **named):
        tried.append(arguments)
        raise OSError("These tests have no network.")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert not tried


@pytest.fixture
def admin(api, bearer):
    """A client that may do anything, in a project where "a" names one of everything."""
    api.headers.update(headers := bearer("admin"))
    api.headers["X-API-Key"] = headers["Authorization"].removeprefix("Bearer ")
    items = [{"id": id, "title": f"Tea {id}", "category": ["a"], "price": 3, "source": "a"} for id in "abc"]
    api.post("/v1/items", json=items).raise_for_status()
    api.post("/v1/readers", json={"id": "a"}).raise_for_status()
    api.post("/v1/events", json=[{"type": "view", "user": user, "item": "b"} for user in "ab"]).raise_for_status()
    api.put("/v1/scenarios/a", json={"description": "a"}).raise_for_status()
    return api


def faults_of(client, requests, examples=EXAMPLES):
    faults = []

    @settings(fuzzing, max_examples=examples)
    @given(requests)
    def send(request):
        reply = client.request(**request)
        if reply.status_code >= 500:
            faults.append((reply.status_code, request))

    send()
    return faults[:1]


def assert_still_answers(client):
    """What was accepted must not break later requests, on any worker."""
    assert client.post("/v1/recommend", json={"user": "b", "explain": True}).status_code == 200


def as_request(case, names_known_things):
    sent = case.as_transport_kwargs(base_url="http://testserver.local")
    body = json.dumps(sent["json"]) if "json" in sent else sent.get("data") or b""
    content = body if isinstance(body, bytes) else str(body).encode(errors="surrogatepass")
    url = re.sub(r"\{\w+\}", "a", case.path) if names_known_things else sent["url"]
    return {"method": case.method, "url": url, "params": sent.get("params") or None, "content": content}


def test_no_request_generated_from_the_description_causes_a_fault(admin):
    described = schemathesis.openapi.from_dict(admin.get("/openapi.json").json())
    operations = {found.ok().label: found.ok() for found in described.get_all_operations()}
    assert operations.keys() > FETCHING
    faults = []
    for label in sorted(operations.keys() - FETCHING, key=lambda label: (label.startswith("DELETE"), label)):
        cases = st.one_of(operations[label].as_strategy(mode) for mode in schemathesis.GenerationMode)
        faults += faults_of(admin, st.builds(as_request, cases, st.booleans()))
    assert not faults
    assert_still_answers(admin)


ODD = ["a", "", "0", "-1", "1e999", "nan", "9" * 30, "\0", "'", "a/b", "read>=3", "10m", "9999999999h", "9999-12-31"]
words = st.sampled_from(ODD) | st.text(max_size=6)
values = st.recursive(
    words | st.none() | st.booleans() | st.integers() | st.floats() | st.just(10**600),
    lambda inner: st.lists(inner, max_size=9) | st.dictionaries(words, inner, max_size=2),
    max_leaves=9,
)
KEYS = sorted({key for kind in (Feedback, Item, User) for key in keys_of(kind).values()})
records = st.dictionaries(st.sampled_from(KEYS), values, max_size=2).map(
    lambda changes: {"FeedbackType": "like", "UserId": "a", "ItemId": "a"} | changes
)
PARAMETERS = ["n", "offset", "cursor", "q", "category", "user-id", "write-back-type", "write-back-delay"]


@st.composite
def gorse_requests(draw, method, path):
    return {
        "method": method,
        "url": re.sub(r"\{\w+\}", lambda _: quote(draw(st.just("a") | words), safe=""), path),
        "params": draw(st.dictionaries(st.sampled_from(PARAMETERS), words, max_size=3)),
        "content": json.dumps(draw(records | st.lists(records, max_size=3) | values)) if method[0] == "P" else None,
    }


def test_no_request_to_gorses_routes_causes_a_fault(admin):
    routes = {(method, route.path_format) for route in gorse_router.routes for method in route.methods - {"OPTIONS"}}
    assert len(routes) > 40
    faults = []
    for method, path in sorted(routes, key=lambda route: (route[0] == "DELETE", route[0] == "GET", route)):
        faults += faults_of(admin, gorse_requests(method, path), EXAMPLES * (4 if method[0] == "P" else 1))
    assert not faults
    assert_still_answers(admin)
