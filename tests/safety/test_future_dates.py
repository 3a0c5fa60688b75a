"""One event dated far ahead changes nobody's trending list, whichever way it comes in."""

import time

import pytest
from litestar.testing import TestClient

from nextpick.api.app import create_app
from nextpick.connectors.inputs.conversion import Converter, Row
from nextpick.core.input_settings import Reading
from nextpick.core.records import Event
from nextpick.core.requests import Request
from nextpick.core.times import DAY, YEAR
from nextpick.evaluation.history import read_history

ODD = {"type": "like", "user": "wrong clock", "item": "oddity", "time": "2099-01-01T00:00:00Z"}


@pytest.fixture
def post(project, keys):
    def post(path, body):
        key = keys.create("default", "server", "", time.time())
        with TestClient(create_app({"default": project}, keys)) as client:
            client.post(path, json=body, headers={"Authorization": f"Bearer {key}"}).raise_for_status()

    return post


@pytest.fixture
def ways(project, post, nextpick, tmp_path):
    (file := tmp_path / "events.csv").write_text(f"{','.join(ODD)}\n{','.join(ODD.values())}\n")
    feedback = {"FeedbackType": "like", "UserId": ODD["user"], "ItemId": ODD["item"], "Timestamp": ODD["time"]}
    return {
        "api": lambda: post("/v1/events", ODD),
        "gorse": lambda: post("/api/feedback", [feedback]),
        "import": lambda: nextpick("import", "events", file),
        "input": lambda: project.log.append(
            [Converter(project, Reading()).convert({0: Row(ODD, "row")}, time.time()).records[0]]
        ),
    }


@pytest.mark.parametrize("way", ["api", "gorse", "import", "input"])
@pytest.mark.parametrize("age", [0, 5 * YEAR], ids=["live", "old import"])
def test_it_counts_as_one_event_among_the_latest(project, ways, way, age):
    now = time.time()
    crowds = [("classic", 60, now - age - 60 * DAY), ("craze", 30, now - age - 60), ("ripple", 15, now - age - 60)]
    project.log.append(
        [Event(f"{item}{n}", "like", f"{item}{n}", item, at, now) for item, size, at in crowds for n in range(size)]
    )
    ways[way]()
    assert project.log.census().events == 106
    trending = project.recommend(Request(scenario="trending"), time.time())
    assert [item.id for item in trending.items][:3] == ["craze", "ripple", "oddity"]
    assert read_history(project.settings, project.log).events["time"].max() == now - age - 60
