"""Each limit holds on every way in, and what is past one is refused in bounded memory."""

import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.core import limits
from nextpick.core.errors import TooLarge
from nextpick.core.json_size import check_containers

VIEW = {"type": "view", "user": "a", "item": "a"}
LIKE = {"FeedbackType": "like", "UserId": "a", "ItemId": "a"}
TEXTS = st.text('[{"\\a', max_size=4)
DOCUMENTS = st.recursive(TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=8)


@pytest.fixture
def api(api):
    api.headers["X-API-Key"] = api.headers["Authorization"].removeprefix("Bearer ")
    return api


def containers_in(value):
    members = value.values() if isinstance(value, dict) else value
    return 0 if isinstance(value, str) else 1 + sum(map(containers_in, members))


@given(DOCUMENTS)
def test_objects_and_lists_are_counted_exactly_whatever_the_text_holds(document):
    content, count = json.dumps([document]).encode(), 1 + containers_in(document)
    check_containers(content, "It", count)
    with pytest.raises(TooLarge):
        check_containers(content, "It", count - 1)


@pytest.mark.parametrize("id", ["a" * (limits.ID_LENGTH + 1), 10**limits.ID_LENGTH], ids=["text", "integer"])
def test_no_way_in_stores_an_id_that_is_too_long(api, project, refusal, id):
    bodies = [
        *(("/v1/events", VIEW | {field: id}) for field in ("user", "item", "basket", "id", "recommendation")),
        *((url, {"id": id}) for url in ("/v1/items", "/v1/users", "/v1/readers")),
        *(("/api/feedback", [LIKE | {field: id}]) for field in ("UserId", "ItemId")),
        ("/api/item", {"ItemId": id}),
        ("/v1/recommend", {"user": id}),
        *(("/v1/lists", body) for body in ({"user": id, "items": ["a"]}, {"user": "a", "items": [id]})),
        ("/v1/merge", {"guest": "a", "user": id}),
    ]
    for url, body in bodies:
        assert str(limits.ID_LENGTH) in refusal(api.post(url, json=body), 422), url
    assert project.log.last_position() == 0


@pytest.mark.parametrize("number", ["NaN", "Infinity", "1e999", '"NaN"', '"-inf"'])
def test_no_way_in_takes_a_number_that_is_not_finite(api, project, number):
    api.post("/v1/items", json={"id": "a", "price": 1, "place": {"lat": 1, "lon": 1}}).raise_for_status()
    before = project.log.last_position()
    bodies = [
        *(("/v1/events", VIEW | {field: "X"}) for field in ("value", "price", "time")),
        *(("/v1/items", {"id": "a", **bad}) for bad in ({"price": "X"}, {"published": "X"}, {"vector": [1, "X"]})),
        ("/v1/items", {"id": "a", "place": {"lat": "X", "lon": 1}}),
        *(("/api/feedback", [LIKE | {field: "X"}]) for field in ("Value", "Timestamp")),
        ("/v1/recommend", {"now": "X"}),
        ("/v1/recommend", {"function_score": {"functions": [{"weight": "X"}]}}),
    ]
    for url, body in bodies:
        assert api.post(url, content=json.dumps(body).replace('"X"', number)).status_code in (400, 422), body
    assert project.log.last_position() == before


UNDER_A_CAP = """
import re, resource, sys
from pathlib import Path
import msgspec, numpy
from nextpick.api.http.bodies import decode_records
from nextpick.core.errors import TooLarge
from nextpick.core.limits import BODY_BYTES

held = 1024 * int(re.search(r"VmData:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])
resource.setrlimit(resource.RLIMIT_DATA, (held + 6 * BODY_BYTES,) * 2)
for member in (b"{},", b'{"":{"":{"":{}}}},'):
    try:
        decode_records(b"[" + member * (BODY_BYTES // len(member) - 1) + b"{}]", msgspec.json.Decoder(), "Item")
    except TooLarge as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap")
def test_a_body_of_nothing_but_brackets_is_refused_under_a_memory_cap():
    said = subprocess.run([sys.executable, "-c", UNDER_A_CAP], capture_output=True, text=True, check=True).stdout
    assert said.count("over 2,000,000 objects and lists") == 2
